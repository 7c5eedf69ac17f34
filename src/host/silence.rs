//! Notices a worker that should be working and shows no sign of life.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use super::Host;
use crate::agents::Screen;
use fleet_model::{State, TurnId, WorkerEvent};

const LOOKS_WITHIN_LIMIT: u32 = 4;
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Kept from when the task last began to run.
pub struct Watch {
    turn: TurnId,
    last_sign: Instant,
    last_look: Instant,
    screen: Option<u64>,
}

impl Host<'_> {
    pub(super) fn silence_pace(&self) -> Option<Duration> {
        // An advisor's task is running while it waits for reports, too.
        let is_at_work = self.task.state() == State::Running
            && (self.task.goal.is_none() || self.task.worker_state().0 == State::Running);
        let limit = self.task.spec.silent_after.filter(|_| is_at_work)?;
        Some((limit / LOOKS_WITHIN_LIMIT).min(LONGEST_PAUSE))
    }

    pub(super) fn watch_for_silence(&mut self) {
        let (now, turn, pace) = (Instant::now(), self.task.next_turn(), self.silence_pace());
        self.watch.take_if(|watch| pace.is_none() || watch.turn != turn);
        let (Some(pace), Some(limit)) = (pace, self.task.spec.silent_after) else { return };
        let watch =
            self.watch.get_or_insert(Watch { turn, last_sign: now, last_look: now, screen: None });
        match self.observer.last_written() {
            Some(written) => watch.last_sign = watch.last_sign.max(written),
            // Only an agent with no record is judged by its screen: a hung one's spinner still turns.
            None if now - watch.last_look >= pace => {
                let mut hasher = DefaultHasher::new();
                self.screen_cache.now().map(Screen::text).hash(&mut hasher);
                watch.last_look = now;
                if watch.screen.replace(hasher.finish()) != Some(hasher.finish()) {
                    watch.last_sign = now;
                }
            }
            None => {}
        }
        match (
            now.saturating_duration_since(watch.last_sign) >= limit,
            self.task.silence().is_some(),
        ) {
            (true, false) => {
                let screen = self.screen_cache.now().map(Screen::text).unwrap_or_default();
                self.note(WorkerEvent::WentSilent { screen });
            }
            (false, true) => self.note(WorkerEvent::SilenceEnded),
            _ => {}
        }
    }
}
