//! Merges checked work into a local branch, the target. docs/merging.md has the user's view.
//!
//! Start with `queue`, which admits tasks, and `attempt`, which takes one task through these steps:
//!
//! 1. `target` chooses the branch.
//! 2. `plan` refuses a merge that would bring other people's commits, and collects the checks.
//!    It uses `related` to find the earlier merges that matter, and `stand_in` to correct the merge
//!    base that git would choose.
//! 3. `trial` makes the merge in a scratch worktree, and runs the checks there. `message` writes
//!    its message. After a failure, `blame` tries the target by itself.
//! 4. `advance` moves the target to the tested commit.
//!
//! `batch` takes several tasks through those steps with one run of the checks, and `split` chooses how many.
//!
//! `sync_plan` uses the same parts for the other direction, in which a task takes in its target.
//!
//! Throughout, `head` is the task's commit, `into` is the target, and `tip` is the target's commit.

mod advance;
mod attempt;
mod batch;
mod blame;
mod message;
mod plan;
mod queue;
mod related;
mod split;
mod stand_in;
mod sync_plan;
mod target;
mod trial;

pub use advance::{advance, run_advance};
pub use message::MessageChoice;
pub use plan::{stand_in_for_target, why_submodules_would_break};
pub use queue::{MergeRequest, merge_all, why_unfinished};
pub use sync_plan::{SyncPlan, SyncTarget, plan_sync};
pub use target::{checked_out_branch, live_origin, parent_of, parents_first, target_of, tip_of};
