//! Builds tasks for tests, here and in the crates that use the model.

mod builder;
#[cfg(test)]
mod invariants;

pub use builder::*;
