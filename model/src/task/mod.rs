//! A task: its events, the record that they fold into, and the state that follows from that record.

mod account_usage;
mod dependencies;
mod event;
mod fold;
mod fold_worker;
mod goal;
mod helpers;
mod merging;
mod phase;
mod pull_request;
mod record;
mod repairs;
mod request;
mod session;
mod spec;
mod state;
mod terms;
mod ticket;
mod verdict;

pub use dependencies::*;
pub use event::*;
pub use phase::*;
pub use record::*;
pub use repairs::*;
pub use request::*;
pub use spec::*;
pub use state::*;
