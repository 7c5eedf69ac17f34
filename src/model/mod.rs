//! Plain data and pure rules: events fold into tasks, and tasks say where they stand.

mod account;
mod envelope;
mod event;
mod evidence;
mod fold;
mod ids;
pub mod limits;
mod name;
mod profile;
pub mod routing;
mod spec;
mod standing;
mod task;
pub mod waiting;

#[cfg(test)]
pub mod examples;
#[cfg(test)]
mod promises;

pub use account::*;
pub use event::*;
pub use evidence::*;
pub use ids::*;
pub use name::TaskName;
pub use profile::*;
pub use spec::*;
pub use standing::State;
pub use task::*;
