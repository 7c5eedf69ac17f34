//! Puts off Ctrl-C, SIGTERM and SIGHUP while something has to be cleaned up first.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;

struct Signals {
    fatal: Arc<AtomicBool>,
    received: Arc<AtomicUsize>,
}

static SIGNALS: LazyLock<Signals> = LazyLock::new(|| {
    let signals = Signals { fatal: Arc::new(true.into()), received: Arc::default() };
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        flag::register_conditional_default(signal, signals.fatal.clone())
            .and_then(|_| flag::register_usize(signal, signals.received.clone(), signal as usize))
            .expect("these signals can be handled");
    }
    signals
});

static DEFERRALS: Mutex<usize> = Mutex::new(0);

/// How a caller can cut an operation short.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cancellation {
    /// By Ctrl-C, SIGTERM or SIGHUP, which end the process once the operation has cleaned up.
    BySignal,
    Never,
}

/// Puts a cancellation off while it lives. A signal that arrives meanwhile ends the process when the
/// last of these is dropped. No thread goes on past its own, since its work has been cut short.
pub struct Deferred(Cancellation);

impl Cancellation {
    pub fn defer(self) -> Deferred {
        if self == Self::BySignal {
            let mut count = DEFERRALS.lock().unwrap_or_else(PoisonError::into_inner);
            *count += 1;
            SIGNALS.fatal.store(false, Ordering::SeqCst);
        }
        Deferred(self)
    }
}

impl Deferred {
    /// Has a cancellation wake whoever waits on this pipe.
    pub fn wake_on_cancel(&self, pipe: &super::wake_pipe::WakePipe) -> crate::error::Result<()> {
        if self.0 == Cancellation::Never {
            return Ok(());
        }
        [SIGINT, SIGTERM, SIGHUP].into_iter().try_for_each(|signal| pipe.wake_on_signal(signal))
    }

    /// Whether the caller has asked to cancel.
    pub fn arrived(&self) -> bool {
        self.0 == Cancellation::BySignal && SIGNALS.received.load(Ordering::SeqCst) != 0
    }
}

impl Drop for Deferred {
    fn drop(&mut self) {
        if self.0 == Cancellation::Never {
            return;
        }
        let mut count = DEFERRALS.lock().unwrap_or_else(PoisonError::into_inner);
        *count -= 1;
        SIGNALS.fatal.store(*count == 0, Ordering::SeqCst);
        if let signal @ 1.. = SIGNALS.received.load(Ordering::SeqCst) {
            if *count == 0 {
                let _ = signal_hook::low_level::emulate_default_handler(signal as i32);
            }
            drop(count);
            loop {
                std::thread::park();
            }
        }
    }
}
