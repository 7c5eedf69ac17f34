//! Looks at the pane. Each look runs the runner's client, so they are rationed.

use std::time::{Duration, Instant};

use fleet_runners::Capture;

use super::Screen;

pub struct Look<'a> {
    capture: Box<dyn Fn() -> Option<Capture> + 'a>,
    last_at: Option<Instant>,
    current: Option<Screen>,
}

impl<'a> Look<'a> {
    pub fn new(capture: impl Fn() -> Option<Capture> + 'a) -> Self {
        Self { capture: Box::new(capture), last_at: None, current: None }
    }

    /// Time has passed or a key was sent, so the last look no longer counts.
    pub fn forget(&mut self) {
        self.current = None;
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
