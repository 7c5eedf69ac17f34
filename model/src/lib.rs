//! fleet's data and rules. Nothing here reads a file, runs a program or looks at the clock.
//!
//! The ledger stores [`Event`]s. [`Task::apply`] folds them into a [`Task`], from which
//! [`Task::state`] and [`Task::own_action`] are computed. Read those three functions first.
//!
//! Each module below uses only the modules that come before it. The blank lines keep rustfmt from
//! sorting them.

mod base;

pub mod phone;

mod accounts;

mod worker;

mod review;

mod tickets;

mod landing;

pub mod goal;

mod task;

mod workflow;

#[cfg(any(test, feature = "testing"))]
pub mod testing;

#[cfg(test)]
mod tests;

pub use accounts::*;
pub use base::*;
pub use landing::*;
pub use review::*;
pub use task::*;
pub use tickets::*;
pub use worker::*;
pub use workflow::*;
