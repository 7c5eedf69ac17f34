//! Retires a task: ends its worker and removes its worktree, without losing work.

mod far;
mod guard;
mod release;
mod remove;
mod rescue;

pub use guard::with_retire_refusals;
pub use remove::{drop_unreadable, has_its_branch, retire};
