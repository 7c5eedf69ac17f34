//! GitHub issues that tasks are made from.

mod github_repo;
mod ticket;
pub mod ticket_text;

pub use github_repo::*;
pub use ticket::*;
