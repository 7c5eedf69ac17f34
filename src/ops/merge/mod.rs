//! Merges checked work into a local branch.

mod advance;
mod plan;
mod queue;
mod stand_in;
mod target;
mod trial;

pub use advance::{advance, run_advance};
pub use plan::{stand_in_for_target, why_submodules_would_break};
pub use queue::{MergeRequest, merge_all, merge_task, why_unfinished};
pub use target::{callers_branch, live_origin, target_of, tip_of};
