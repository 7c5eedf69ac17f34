//! Has the worker try again after a turn that ended in an error. The model decides whether a retry is
//! due, and how long the pause before it is.

use std::time::{Duration, Instant};

use super::Host;
use crate::error::Result;

/// How soon to ask again if another command holds the task's lock.
const PAUSE_WHEN_LOCKED: Duration = Duration::from_millis(500);

impl Host<'_> {
    /// The time until the next retry. `None` if there is none to come.
    pub(super) fn retry_pace(&self) -> Option<Duration> {
        self.retry_at.map(|at| at.saturating_duration_since(Instant::now()))
    }

    /// Starts the pause after an error, and has the retry queued once that pause is over.
    pub(super) fn retry_when_due(&mut self) -> Result<()> {
        if !self.task.awaits_retry() {
            self.retry_at = None;
            return Ok(());
        }
        let now = Instant::now();
        let pause = self.task.pause_before_retry();
        let due = *self.retry_at.get_or_insert_with(|| {
            tracing::warn!("the turn ended in an error, and is tried again in {pause:?}");
            now + pause
        });
        if now >= due {
            self.retry_at = Some(now + PAUSE_WHEN_LOCKED);
            self.policy.retry(self.task.id)?;
        }
        Ok(())
    }
}
