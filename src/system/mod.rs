//! Files, locks, pipes and processes. Knows nothing of tasks.

pub mod files;
pub mod interrupt;
pub mod lock;
pub mod process_groups;
pub mod processes;
pub mod program;
pub mod shell;
pub mod tail;
pub mod time;
pub mod wake_pipe;

use std::os::fd::AsFd;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};

/// Returns when the file is ready, the time is up, or a signal arrives.
pub fn await_ready(file: impl AsFd, direction: PollFlags, timeout: Option<Duration>) -> bool {
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
    rustix::event::poll(&mut [PollFd::new(&file, direction)], timeout.as_ref()).is_ok_and(|n| n > 0)
}
