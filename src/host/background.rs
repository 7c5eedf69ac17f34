//! Limits how long a task waits for the work that its last turn left running.
//!
//! A build ends, and the agent may then have more to do. A server never ends. Nothing tells the two
//! apart, so the task waits for a while and then comes to rest with the work still running.

use std::time::{Duration, Instant};

use fleet_model::{TurnOutcome, WorkerEvent};

use super::Host;
use crate::agents::Activity;

/// How long a task waits after DONE. The worker has said that its work is finished, so whatever is
/// still running after this long is probably a server.
const WAIT_AFTER_DONE: Duration = Duration::from_secs(20);

impl Host<'_> {
    /// Whether the task waits for background work while the agent itself is idle. A subagent keeps
    /// the agent busy, and is always waited for.
    pub(super) fn awaits_background_work(&self) -> bool {
        self.task.live_worker().is_some_and(|worker| worker.background.is_some())
            && self.task.messages.queue.is_empty()
            && self.observer.activity() == Activity::Idle
    }

    /// The time until the task stops waiting after DONE. `None` if it is not waiting for that.
    pub(super) fn background_pace(&self) -> Option<Duration> {
        let is_done = self.task.last_end().is_some_and(|end| end.outcome == TurnOutcome::Done);
        let (_, since) = self.claim_seen.filter(|_| is_done && self.awaits_background_work())?;
        Some(WAIT_AFTER_DONE.saturating_sub(since.elapsed()))
    }

    /// Brings a task to rest that has waited long enough after DONE. After a reply without an
    /// envelope, `silence` does the same, once the task's `silent_after` has passed.
    pub(super) fn limit_wait_for_background(&mut self) {
        // The time counts from the DONE itself. A chatty server can start any number of turns after it.
        let claim = self.task.verification.claimed_at;
        if self.claim_seen.map(|(seen, _)| seen) != claim {
            self.claim_seen = claim.map(|claim| (claim, Instant::now()));
        }
        if self.background_pace() == Some(Duration::ZERO) {
            self.stop_waiting_for_background();
        }
    }

    pub(super) fn stop_waiting_for_background(&mut self) {
        tracing::info!("the background work is still running, and the task no longer waits for it");
        self.record(WorkerEvent::BackgroundLeftRunning);
    }
}
