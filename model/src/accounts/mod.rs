//! Agents, the accounts that they run on, and the choice between accounts.

mod account;
mod agent;
mod profile;
pub mod routing;

pub use account::*;
pub use agent::*;
pub use profile::*;
