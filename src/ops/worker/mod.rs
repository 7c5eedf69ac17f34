//! Starts a task's worker, talks to it, moves it to another account, and ends it.

mod environment;
mod escalate;
mod handover;
mod history;
mod host_policy;
mod inbox;
mod keys;
mod launch;
mod read;
mod request;
mod resume;
mod send;
mod settle;
mod signing;
mod unattended;

pub use environment::{relocate, task_environment, users_environment, worker_environment};
pub use escalate::{escalate, escalation_warning};
pub use handover::handover;
pub use history::{History, HistoryEntry, Said};
pub use host_policy::FleetPolicy;
pub use inbox::{hook, reply};
pub use keys::press_keys;
pub use launch::{describe_launch, open_pane, prepare_worker_dir, start_host};
pub use read::{Reply, capture, latest_reply, pane_of, reply_of_turn, screen};
pub use resume::{Restart, Resumed, ensure_worker, resume, why_unreachable};
pub use send::{message_event, send, write_message};
pub use settle::{
    EndWorker, end_and_remove_helper, end_worker, remove_finished_helper, settle, suspend,
};
pub use signing::{ensure_can_sign, has_signer, request_signature, serve_signatures};
pub use unattended::make_unattended;
