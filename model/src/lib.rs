//! fleet's data and rules. Events fold into tasks, and a task's state and next action follow from that.
//!
//! Nothing here reads a file, runs a program or looks at the clock. Each module below uses only the
//! modules that come before it.

mod base;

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
