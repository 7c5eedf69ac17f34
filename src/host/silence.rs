//! Notices a worker that should be working but has shown no sign of life for `silent_after`.
//!
//! For a built-in agent, a sign of life is a write to its transcript. Its screen does not count,
//! because a hung agent's spinner still turns. A command agent has no transcript, so for it any
//! change of the screen counts.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use fleet_model::{State, TurnId, WorkerEvent};

use super::Host;
use crate::agents::Screen;

/// How many times the host checks for life within one `silent_after`.
const CHECKS_PER_LIMIT: u32 = 4;
const MAX_CHECK_INTERVAL: Duration = Duration::from_secs(30);

/// The signs of life since the task last began to run.
pub struct SilenceWatch {
    /// The task's next turn id when the watch began. A new turn changes it, and restarts the watch.
    turn: TurnId,
    last_sign_of_life: Instant,
    last_capture: Instant,
    screen_hash: Option<u64>,
}

impl Host<'_> {
    /// Records that the worker has gone silent, or that its silence has ended.
    pub(super) fn watch_for_silence(&mut self) {
        let now = Instant::now();
        let turn = self.task.next_turn();
        let (Some(pace), Some(limit)) = (self.silence_pace(), self.task.spec.silent_after) else {
            self.silence_watch = None;
            return;
        };
        self.silence_watch.take_if(|watch| watch.turn != turn);
        let watch = self.silence_watch.get_or_insert(SilenceWatch {
            turn,
            last_sign_of_life: now,
            last_capture: now,
            screen_hash: None,
        });

        if let Some(written) = self.observer.last_written() {
            watch.last_sign_of_life = watch.last_sign_of_life.max(written);
        } else if now - watch.last_capture >= pace {
            let hash = hash_of(self.screen_cache.get_or_capture());
            watch.last_capture = now;
            if watch.screen_hash.replace(hash) != Some(hash) {
                watch.last_sign_of_life = now;
            }
        }

        let is_silent = now.saturating_duration_since(watch.last_sign_of_life) >= limit;
        let was_silent = self.task.silence().is_some();
        if is_silent && self.awaits_background_work() {
            self.stop_waiting_for_background();
        } else if is_silent && !was_silent {
            let screen = self.screen_cache.get_or_capture().map(Screen::text).unwrap_or_default();
            self.record(WorkerEvent::WentSilent { screen });
        } else if was_silent && !is_silent {
            self.record(WorkerEvent::SilenceEnded);
        }
    }

    /// How often to check for life. `None` if the worker is not expected to be working, or if the
    /// task has no `silent_after`.
    pub(super) fn silence_pace(&self) -> Option<Duration> {
        // A goal's task also counts as running while its advisor only waits for reports, so there
        // the state of the worker itself decides.
        let is_at_work = self.task.state() == State::Running
            && (self.task.goal.is_none() || self.task.worker_state().0 == State::Running);
        if !is_at_work || self.task.awaits_retry() {
            return None;
        }
        let limit = self.task.spec.silent_after?;
        Some((limit / CHECKS_PER_LIMIT).min(MAX_CHECK_INTERVAL))
    }
}

fn hash_of(screen: Option<&Screen>) -> u64 {
    let mut hasher = DefaultHasher::new();
    screen.map(Screen::text).hash(&mut hasher);
    hasher.finish()
}
