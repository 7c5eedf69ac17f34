//! Builds tasks for tests, here and in the crates that use the model.

mod builder;
#[cfg(test)]
pub(crate) mod fixtures;
#[cfg(test)]
pub(crate) mod histories;
#[cfg(test)]
mod invariants;

pub use builder::*;
