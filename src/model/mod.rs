//! Plain data and pure rules: events fold into tasks, and tasks say where they stand.

mod envelope;
mod event;
mod evidence;
mod fold;
mod ids;
pub mod limits;
mod name;
mod spec;
mod standing;
mod task;
pub mod waiting;

#[cfg(test)]
pub mod examples;
#[cfg(test)]
mod promises;

pub use event::*;
pub use evidence::*;
pub use ids::*;
pub use name::TaskName;
pub use spec::*;
pub use standing::State;
pub use task::*;
