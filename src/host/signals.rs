//! The host's signal handlers. They only set a flag and wake the main loop, so that the host can
//! end the agent and record the worker's end before it exits.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};

use crate::error::{IoContext, Result};
use crate::system::wake_pipe::WakePipe;

/// The signals that the host has received so far.
#[derive(Default)]
pub struct Signals {
    hung_up: Arc<AtomicBool>,
    interrupted: Arc<AtomicBool>,
}

impl Signals {
    /// Installs the handlers. From then on, these signals wake the host and no longer end or stop
    /// it.
    pub fn install(wake_pipe: &WakePipe) -> Result<Self> {
        let signals = Self::default();
        for (signal, flag) in [
            (SIGHUP, &signals.hung_up),
            (SIGTERM, &signals.hung_up),
            (SIGINT, &signals.interrupted),
        ] {
            signal_hook::flag::register(signal, flag.clone()).cannot("handle signals")?;
        }
        for signal in [SIGHUP, SIGTERM, SIGCHLD, SIGINT, SIGQUIT, SIGTSTP] {
            wake_pipe.wake_on_signal(signal)?;
        }
        Ok(signals)
    }

    /// Whether SIGHUP or SIGTERM has arrived. Either is taken to mean that the pane was closed.
    pub fn hung_up(&self) -> bool {
        self.hung_up.load(Ordering::SeqCst)
    }

    /// Whether Ctrl-C was pressed. It reaches the host only until the agent takes over the
    /// terminal.
    pub fn interrupted(&self) -> bool {
        self.interrupted.load(Ordering::SeqCst)
    }
}
