//! Finishes or undoes what a killed process left half done. Every command does this for the tasks
//! that it reads, which is why fleet needs no daemon.

mod confirm_merges;
mod helper;
mod merge;
mod retire;
mod spawn;
mod sync;
mod task;

pub use confirm_merges::{confirm_merge, confirm_merges, confirm_merges_into, landed_commits};
pub use helper::{record_missed_deadline, recover_helper, remove_helper};
pub use merge::{discard_scratch, lock_merge_queue, recover_merge};
pub use retire::{RetireMode, finish_retiring, mark_retired};
pub use spawn::undo_spawn;
pub use sync::finish_sync;
pub use task::{
    call_off_launch, is_users_task, lock_task, recover, recover_all, recover_dead_host,
};
