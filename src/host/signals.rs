use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};

use crate::error::{IoContext, Result};
use crate::system::wake_pipe::WakePipe;

#[derive(Default)]
pub struct Signals {
    hung_up: Arc<AtomicBool>,
    interrupted: Arc<AtomicBool>,
}

impl Signals {
    /// No signal ends or stops the host; each rings its bell.
    pub fn handle(wake_pipe: &WakePipe) -> Result<Self> {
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

    pub fn hung_up(&self) -> bool {
        self.hung_up.load(Ordering::SeqCst)
    }

    /// Ctrl-C reaches the host only until the agent has the terminal.
    pub fn interrupted(&self) -> bool {
        self.interrupted.load(Ordering::SeqCst)
    }
}
