//! Looks at the pane. Each look runs the runner's client, so they are rationed.

use std::time::{Duration, Instant};

use fleet_runners::Capture;

use super::Screen;

/// Linux keeps a terminal's timestamps only to within 8 seconds.
const TERMINAL_CLOCK_TICK: Duration = Duration::from_secs(9);

pub struct ScreenCache<'a> {
    capture: Box<dyn Fn() -> Option<Capture> + 'a>,
    last_at: Option<Instant>,
    current: Option<Screen>,
}

impl<'a> ScreenCache<'a> {
    pub fn new(capture: impl Fn() -> Option<Capture> + 'a) -> Self {
        Self { capture: Box::new(capture), last_at: None, current: None }
    }

    /// Time has passed or a key was sent, so the last look no longer counts.
    pub fn forget(&mut self) {
        self.current = None;
    }

    /// False only if nothing has been written to this process's terminal since the last look.
    pub fn may_have_changed(&self) -> bool {
        let written =
            rustix::fs::fstat(std::io::stdin()).map_or(i64::MAX, |terminal| terminal.st_mtime);
        let since_look = self.last_at.map_or(Duration::MAX, |last| last.elapsed());
        let since_write = u64::try_from(jiff::Timestamp::now().as_second() - written).unwrap_or(0);
        self.current.is_some()
            || Duration::from_secs(since_write) <= since_look.saturating_add(TERMINAL_CLOCK_TICK)
    }

    pub fn current(&self) -> Option<&Screen> {
        self.current.as_ref()
    }

    pub fn now(&mut self) -> Option<&Screen> {
        self.every(Duration::ZERO)
    }

    /// The screen, if it has just been looked at, or was last looked at over `interval` ago.
    pub fn every(&mut self, interval: Duration) -> Option<&Screen> {
        if self.current.is_none() && self.last_at.is_none_or(|last| last.elapsed() >= interval) {
            self.current = (self.capture)().map(Screen::from);
            self.last_at = Some(Instant::now());
        }
        self.current.as_ref()
    }
}
