//! Defers Ctrl-C, SIGTERM and SIGHUP while an operation has something to clean up.
//!
//! The operation holds a [`CancellationGuard`] guard, and polls it to learn that it should stop. When the
//! last guard is dropped, the signal ends the process as it would have done at first.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;
use signal_hook::low_level::emulate_default_handler;

use super::wake_pipe::WakePipe;
use crate::error::Result;

/// The state that is shared with the signal handlers.
struct Signals {
    /// Whether a signal ends the process at once. This is true while no guard exists.
    is_fatal: Arc<AtomicBool>,
    /// The number of the last signal that arrived, or 0.
    received: Arc<AtomicUsize>,
}

static SIGNALS: LazyLock<Signals> = LazyLock::new(|| {
    let signals = Signals { is_fatal: Arc::new(true.into()), received: Arc::default() };
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        flag::register_conditional_default(signal, signals.is_fatal.clone())
            .and_then(|_| flag::register_usize(signal, signals.received.clone(), signal as usize))
            .expect("these signals can be handled");
    }
    signals
});

/// How many guards are deferring signals, over all threads.
static GUARD_COUNT: Mutex<usize> = Mutex::new(0);

/// How a caller can cut an operation short.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cancellation {
    /// By Ctrl-C, SIGTERM or SIGHUP, which end the process once the operation has cleaned up.
    BySignal,
    /// The operation neither defers signals nor notices them.
    Never,
}

/// A guard that defers cancellation for as long as it lives.
///
/// If a signal has arrived, dropping the guard never returns. The last guard ends the process. Any
/// other guard parks its thread, whose work was cut short and must not be taken for finished.
pub struct CancellationGuard(Cancellation);

impl Cancellation {
    /// Defers cancellation until the returned guard is dropped.
    pub fn defer(self) -> CancellationGuard {
        if self == Self::BySignal {
            let mut count = GUARD_COUNT.lock().unwrap_or_else(PoisonError::into_inner);
            *count += 1;
            SIGNALS.is_fatal.store(false, Ordering::SeqCst);
        }
        CancellationGuard(self)
    }
}

impl CancellationGuard {
    /// Makes a cancellation wake whoever is waiting on `pipe`.
    pub fn wake_on_cancel(&self, pipe: &WakePipe) -> Result<()> {
        if self.0 == Cancellation::Never {
            return Ok(());
        }
        [SIGINT, SIGTERM, SIGHUP].into_iter().try_for_each(|signal| pipe.wake_on_signal(signal))
    }

    /// Whether the caller has asked to cancel.
    pub fn is_cancelled(&self) -> bool {
        self.0 == Cancellation::BySignal && SIGNALS.received.load(Ordering::SeqCst) != 0
    }
}

impl Drop for CancellationGuard {
    fn drop(&mut self) {
        if self.0 == Cancellation::Never {
            return;
        }
        let mut count = GUARD_COUNT.lock().unwrap_or_else(PoisonError::into_inner);
        *count -= 1;
        SIGNALS.is_fatal.store(*count == 0, Ordering::SeqCst);
        if let signal @ 1.. = SIGNALS.received.load(Ordering::SeqCst) {
            if *count == 0 {
                let _ = emulate_default_handler(signal as i32);
            }
            drop(count);
            loop {
                std::thread::park();
            }
        }
    }
}
