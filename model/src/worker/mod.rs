//! A running agent: its launch, its turns, and the events that its host records.
//!
//! The host is the fleet process in the worker's pane that starts the agent and watches it.

mod event;
mod headless;
mod launch;
mod turn;

pub use event::*;
pub use headless::*;
pub use launch::*;
pub use turn::*;
