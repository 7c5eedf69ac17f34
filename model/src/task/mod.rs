//! A task: its events, the record that they fold into, and the state that follows from that record.
//!
//! `event`, `record`, `fold` and `state` are the core. Most other files hold the methods of
//! [`Task`] for one subject: first the queries, and then the changes that `fold` calls.

mod account_usage;
mod attempts;
mod dependencies;
mod doubts;
mod errors;
mod event;
mod far;
mod far_event;
mod fold;
mod fold_worker;
mod goal;
mod handover;
mod helper_results;
mod helpers;
mod lessons;
mod merging;
mod messages;
mod mirror;
mod phase;
mod pull_request;
mod record;
mod repairs;
mod request;
mod safeguards;
mod session;
mod spec;
mod state;
mod step_failure;
mod suspension;
mod terms;
mod ticket;
mod verdict;
mod worker_state;

pub use attempts::*;
pub use dependencies::*;
pub use errors::ErrorCounts;
pub use event::*;
pub use far::*;
pub use far_event::*;
pub use lessons::*;
pub use phase::*;
pub use record::*;
pub use repairs::*;
pub use request::*;
pub use safeguards::*;
pub use spec::*;
pub use state::*;
pub use step_failure::*;
