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

/// A signal that arrives meanwhile ends the process when the last of these is dropped. No thread
/// goes on past its own, since what it was doing has been cut short.
pub struct Deferred(());

impl Deferred {
    pub fn begin() -> Self {
        let mut count = DEFERRALS.lock().unwrap_or_else(PoisonError::into_inner);
        *count += 1;
        SIGNALS.fatal.store(false, Ordering::SeqCst);
        Self(())
    }

    /// Has each of the signals ring a bell as well.
    pub fn wake_on_signals(
        &self,
        wake_pipe: &super::wake_pipe::WakePipe,
    ) -> crate::error::Result<()> {
        [SIGINT, SIGTERM, SIGHUP]
            .into_iter()
            .try_for_each(|signal| wake_pipe.wake_on_signal(signal))
    }

    pub fn arrived(&self) -> bool {
        SIGNALS.received.load(Ordering::SeqCst) != 0
    }
}

impl Drop for Deferred {
    fn drop(&mut self) {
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
