//! Picks the best of a set of attempts, and retires the others.

mod command;
mod compare;

pub use command::{PickRequest, PickResult, pick};
pub use compare::{Comparison, compare_in_run};
