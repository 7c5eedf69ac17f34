//! Removes a task's worktree, if that loses no work.

mod guard;
mod remove;

pub use guard::with_retire_refusals;
pub use remove::{drop_unreadable, has_its_branch, retire};
