//! A goal: an advisor directs implementers. Each of them is a task, and the advisor's task holds the goal.

pub mod directive;
mod fold;
pub mod paths;
mod record;
pub mod replies;

pub use record::*;
