//! Carries out `fleet notify`: tells or asks the user by phone, and lists what came of that.

mod ask;
mod log;
mod replies;
mod send;
mod waiting;

pub use ask::{AskRequest, ask};
pub use log::{Exchange, Log, read_log};
pub use send::tell;
