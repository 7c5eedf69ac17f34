//! Turns GitHub issues into tasks, and keeps those issues up to date.
//!
//! An issue that fleet works as a task is a *ticket*. docs/github.md has the user's view.

mod parked;
mod plan;
mod reconcile;
mod relations;
mod update;

pub use parked::look_for_answer;
pub use plan::{LeftOut, READY_LABEL, TicketQuery, plan_of_tickets};
pub use reconcile::reconcile;
pub use update::{claim_ticket, unpark, update_all_tickets, update_ticket, update_ticket_or_warn};
