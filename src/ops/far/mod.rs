//! What an operation needs for a task that runs on a far machine.
//!
//! No command talks to that machine itself. It records a request in the ledger, or leaves a query in a folder, and
//! the machine's *link* (`ops::link`) does the rest. So all commands share one connection, and any of them may be
//! killed.

mod branch;
mod choice;
mod enter;
mod link_status;
mod query;
mod request;
mod snapshot;

pub use branch::{far_head, send_users_commits};
pub use choice::{choose_machine, likely_machine, new_placement};
pub use enter::command_line;
pub use link_status::{LinkStatus, catch_up, recently_unreachable};
pub use query::query;
pub use request::{ask, ask_or_refusal, await_worker, events_for_loss, unexpected};
pub use snapshot::{
    forget_snapshot, last_snapshot, refresh_snapshot, store_snapshot, stored_snapshot,
};
