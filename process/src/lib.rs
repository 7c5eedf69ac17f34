//! The one way in which fleet starts another program.
//!
//! A subprocess inherits nothing from fleet's own environment: it gets the [`Environment`] that it is
//! given. Each one is logged with how it ended and how long it took.

mod environment;
mod output;
mod process;
mod stopwatch;

pub use environment::Environment;
pub use output::Answer;
pub use process::{Process, Running};
pub use stopwatch::Stopwatch;
