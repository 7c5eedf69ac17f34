//! Gives each task a block of ports that no other live task on the machine has.

use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;

use crate::error::{Code, Error, Result};

/// Below the range that Linux and macOS hand out to outgoing connections.
const PORTS: Range<u16> = 20_000..32_000;

const BLOCK: u16 = 10;

/// The first port of a block that is neither taken nor in use.
pub fn free_block(taken: &[u16]) -> Result<Option<u16>> {
    let is_in_use = |port| {
        TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .is_err_and(|error| error.kind() == std::io::ErrorKind::AddrInUse)
    };
    let mut blocks = PORTS.step_by(BLOCK.into());
    blocks
        .find(|first| !taken.contains(first) && !(*first..first + BLOCK).any(is_in_use))
        .map(Some)
        .ok_or_else(|| {
            Error::new(
                Code::TooMany,
                format!(
                    "there are {} tasks on this machine, and no ports for another",
                    taken.len()
                ),
            )
            .hint("retire some; `fleet status --global` lists them")
        })
}
