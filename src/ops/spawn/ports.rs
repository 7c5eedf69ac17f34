//! Gives each task a block of ports that no other live task on the machine has, so that the tasks'
//! test servers do not collide. A task finds its first port in `FLEET_PORT`.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;

use fleet_model::Spec;

use crate::error::{Code, Error, Result};
use crate::ledger::PickPort;

/// The ports to give out. They lie below the range that Linux and macOS use for outgoing
/// connections.
const PORTS: Range<u16> = 20_000..32_000;

const BLOCK_SIZE: u16 = 10;

/// Returns the first port of a block that no task has and in which nothing is listening. `taken`
/// holds the first port of each task's block.
///
/// The result is never `None`. The `Option` is there because the ledger takes this function as its
/// port picker, and a picker may give a task no port.
pub fn free_port_block(taken: &[u16]) -> Result<Option<u16>> {
    for first in PORTS.step_by(BLOCK_SIZE.into()) {
        if !taken.contains(&first) && !(first..first + BLOCK_SIZE).any(is_in_use) {
            return Ok(Some(first));
        }
    }
    let message =
        format!("there are {} tasks on this machine, and no ports for another", taken.len());
    Err(Error::new(Code::TooMany, message).hint("retire some; `fleet status --global` lists them"))
}

fn is_in_use(port: u16) -> bool {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .is_err_and(|error| error.kind() == ErrorKind::AddrInUse)
}

/// How a task gets its ports. A far task gets them from its own machine.
pub fn ports_for(spec: &Spec) -> PickPort {
    if spec.placement.is_some() { |_| Ok(None) } else { free_port_block }
}
