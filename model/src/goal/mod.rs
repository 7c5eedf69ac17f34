//! Goals, in which an advisor directs implementers.
//!
//! The advisor and each implementer have a seat in the goal, and each seat is a task. The goal
//! itself is stored in the advisor's task. The operator is the user who started the goal, and the
//! driver is the fleet process that runs it.

pub mod directive;
mod event;
mod fold;
mod message;
pub mod paths;
mod pause;
mod record;
pub mod replies;
mod seat;

pub use event::*;
pub use message::*;
pub use pause::*;
pub use record::*;
pub use seat::*;
