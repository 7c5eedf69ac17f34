//! Puts off Ctrl-C, SIGTERM and SIGHUP while something has to be cleaned up first.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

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

/// When this is dropped, a signal that arrived meanwhile ends the process.
pub struct Deferred(());

impl Deferred {
    pub fn begin() -> Self {
        SIGNALS.fatal.store(false, Ordering::SeqCst);
        Self(())
    }

    pub fn arrived(&self) -> bool {
        SIGNALS.received.load(Ordering::SeqCst) != 0
    }
}

impl Drop for Deferred {
    fn drop(&mut self) {
        SIGNALS.fatal.store(true, Ordering::SeqCst);
        if let signal @ 1.. = SIGNALS.received.load(Ordering::SeqCst) {
            let _ = signal_hook::low_level::emulate_default_handler(signal as i32);
        }
    }
}
