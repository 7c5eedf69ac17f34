//! Reaches other machines, through `ssh` or Kubernetes, and talks to the fleet there.
//!
//! Either way gives a [`Pipe`] to a shell script (`bootstrap`), which finds or installs fleet and becomes
//! `fleet serve`. From then on, the pipe carries the messages of `protocol`, in the frames of `wire`.

pub mod bootstrap;
mod connection;
pub mod kubernetes;
pub mod protocol;
pub mod ssh;
pub mod wire;

use std::io::{Read, Write};

pub use connection::{Connection, Signal};
use fleet_model::MachineName;

use crate::error::{Code, Error};

/// The standard streams of a command on a far machine.
pub struct Pipe {
    pub input: Box<dyn Write + Send>,
    pub output: Box<dyn Read + Send>,
    pub errors: Box<dyn Read + Send>,
    /// Ends the command's client on this machine, and so unblocks whoever uses the streams.
    pub close: Box<dyn FnOnce() + Send>,
}

/// Why there is no connection.
pub enum Obstacle {
    /// Nothing answers, which says nothing about the workers there.
    Unreachable(Error),
    /// The pod is not running yet, for this reason.
    Starting(String),
    /// Kubernetes says that the pod has ended, for this reason.
    Gone(String),
    /// Trying again will not help until the user has changed something.
    Refused(Error),
}

impl Obstacle {
    pub fn into_error(self) -> Error {
        match self {
            Self::Unreachable(error) | Self::Refused(error) => error,
            Self::Starting(why) | Self::Gone(why) => Error::new(Code::Unreachable, why),
        }
    }
}

/// The error for a task whose machine has gone from SSH to Kubernetes or back, since the task began.
pub fn changed_kind_error(machine: &MachineName) -> Error {
    Error::new(
        Code::BadConfig,
        format!("{machine} was another kind of machine when this task began"),
    )
    .hint(format!("put [machines.{machine}] back as it was, and give the new machine a new name"))
}
