//! Files, locks, pipes and processes. Knows nothing of tasks.

pub mod files;
pub mod interrupt;
pub mod lock;
pub mod processes;
pub mod program;
pub mod shell;
pub mod stopwatch;
pub mod tail;
pub mod time;
pub mod wake_pipe;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::fd::AsFd;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};

pub type Environment = BTreeMap<OsString, OsString>;

/// Returns when the file is ready, the time is up, or a signal arrives.
pub fn await_ready(file: impl AsFd, direction: PollFlags, timeout: Option<Duration>) -> bool {
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
    rustix::event::poll(&mut [PollFd::new(&file, direction)], timeout.as_ref()).is_ok_and(|n| n > 0)
}

pub fn callers_environment() -> Environment {
    std::env::vars_os().collect()
}

/// Makes `env` this process's own.
///
/// # Safety
/// No other thread may be running.
pub unsafe fn adopt_environment(env: Environment) {
    // SAFETY: as above.
    unsafe {
        callers_environment().keys().for_each(|name| std::env::remove_var(name));
        env.iter().for_each(|(name, value)| std::env::set_var(name, value));
    }
}
