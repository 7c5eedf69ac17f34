//! Captures the pane's screen, and limits how often. Each capture is a call to the runner, which
//! for tmux means starting a process.
//!
//! The host invalidates the cache on every pass of its loop. So everything in one pass shares a
//! single capture, and a cached screen is always recent.

use std::time::{Duration, Instant};

use fleet_runners::Capture;
use jiff::Timestamp;

use super::Screen;

/// Linux keeps a terminal's timestamps only to within 8 seconds.
const TERMINAL_CLOCK_TICK: Duration = Duration::from_secs(9);

/// The latest capture of one pane, for as long as it is valid.
pub struct ScreenCache<'a> {
    capture: Box<dyn Fn() -> Option<Capture> + 'a>,
    /// When a capture was last attempted. Invalidating the cache does not clear this.
    captured_at: Option<Instant>,
    current: Option<Screen>,
}

impl<'a> ScreenCache<'a> {
    /// Creates an empty cache. `capture` reads the pane, and returns `None` if it cannot.
    pub fn new(capture: impl Fn() -> Option<Capture> + 'a) -> Self {
        Self { capture: Box::new(capture), captured_at: None, current: None }
    }

    /// Drops the cached screen. Call this when time has passed or a key has been sent.
    pub fn invalidate(&mut self) {
        self.current = None;
    }

    /// Whether the screen is worth reading. This is false only if no screen is cached and nothing
    /// has been written to the terminal since the last capture. The host shares the agent's
    /// terminal, so it can tell from the modification time of its own standard input.
    pub fn may_have_changed(&self) -> bool {
        let written_at =
            rustix::fs::fstat(std::io::stdin()).map_or(i64::MAX, |terminal| terminal.st_mtime);
        let since_capture = self.captured_at.map_or(Duration::MAX, |last| last.elapsed());
        let since_write = u64::try_from(Timestamp::now().as_second() - written_at).unwrap_or(0);
        self.current.is_some()
            || Duration::from_secs(since_write) <= since_capture.saturating_add(TERMINAL_CLOCK_TICK)
    }

    /// The cached screen, if there is one. This never captures.
    pub fn current(&self) -> Option<&Screen> {
        self.current.as_ref()
    }

    /// The cached screen, or else a new capture. `None` if the capture fails.
    pub fn get_or_capture(&mut self) -> Option<&Screen> {
        self.capture_if_due(Duration::ZERO)
    }

    /// The cached screen, or else a new capture if the last was at least `interval` ago. `None` if
    /// it is too soon, or if the capture fails.
    pub fn capture_if_due(&mut self, interval: Duration) -> Option<&Screen> {
        if self.current.is_none() && self.captured_at.is_none_or(|last| last.elapsed() >= interval)
        {
            self.current = (self.capture)().map(Screen::from);
            self.captured_at = Some(Instant::now());
        }
        self.current.as_ref()
    }
}
