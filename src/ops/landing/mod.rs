//! Lands work through a GitHub pull request, and sends a task back to its worker when the work
//! cannot land. It also syncs a task with its target, and deletes the branches
//! of work that has landed. Local merges are in `ops::merge`.

mod branches;
mod merge_pull;
mod pr_branch;
mod pull_requests;
mod remote;
mod repair;
mod ship;
mod snapshot;
mod sync;
mod sync_target;
mod threads;

pub use branches::{BranchFate, delete_branches, leftover_branches};
pub use merge_pull::merge_pr;
pub use pr_branch::{PrBranch, fetch_pr_branch};
pub use pull_requests::{PrRefresh, refresh_prs};
pub use remote::{
    fetch_target_tip, find_github_repo, github_remote, lock_github, remote_tracking_tip,
};
pub use repair::{allow_retry, merge_into, merge_target_in, retry, send_back, start_over};
pub use ship::{ShipOptions, ShipOutcome, ship, ship_and_follow};
pub use sync::{SyncOutcome, Synced, sync_all};
pub use threads::send_review_threads;
