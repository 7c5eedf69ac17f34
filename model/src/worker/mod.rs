//! A running agent: its launch, its turns, and the events that its host records.

mod event;
mod headless;
mod launch;
mod turn;

pub use event::*;
pub use headless::*;
pub use launch::*;
pub use turn::*;
