//! Serves the requests of `fleet keys` and `fleet settle`.
//!
//! Those commands put a request in the ledger and wait for the answer. The host decides, because
//! only the host has just observed the agent and so knows whether a key or an exit is safe now.

use std::time::{Duration, Instant};

use fleet_model::{Cursor, HostRequest, WorkerEvent, WorkerExit};
use fleet_runners::Key;
use jiff::Timestamp;

use super::Host;
use crate::agents::{Activity, Prompt};
use crate::error::Result;

/// How long a key is given to take effect, before the host judges whether the next key is safe.
const PAUSE_AFTER_KEY: Duration = Duration::from_millis(200);
/// Claude Code ignores keys for a moment after it opens a dialog.
const DIALOG_IGNORES_KEYS_FOR: Duration = Duration::from_millis(1200);
/// An agent still calls itself busy for a moment after its turn has ended. A request waits up to
/// this long for that to pass, so that it is not refused needlessly.
const BUSY_AFTER_TURN_FOR: Duration = Duration::from_secs(5);

const REQUEST_PACE: Duration = Duration::from_millis(50);

impl Host<'_> {
    /// How soon to try a waiting request again. `None` if no request is waiting.
    pub(super) fn request_pace(&self) -> Option<Duration> {
        let has_request = !self.task.live_worker()?.requests.is_empty();
        has_request.then_some(REQUEST_PACE)
    }

    /// The oldest request and its id. `None` if there is no request, or if it has to wait a little.
    pub(super) fn next_request(&mut self) -> Option<(Cursor, HostRequest)> {
        let (id, request) = self.task.live_worker()?.requests.first()?.clone();
        self.request_first_seen.take_if(|(seen, _)| *seen != id);
        let (_, first_seen) = self.request_first_seen.get_or_insert((id, Instant::now()));
        let waited = first_seen.elapsed();
        let is_finishing_turn = self.is_busy_outside_turn() && waited < BUSY_AFTER_TURN_FOR;
        let dialog_is_too_new = self.task.dialog().is_some()
            && Timestamp::now() < self.task.since + DIALOG_IGNORES_KEYS_FOR;
        let must_wait = match request {
            HostRequest::Settle { force, .. } => !force && is_finishing_turn,
            HostRequest::Press(_) => is_finishing_turn || dialog_is_too_new,
        };
        (!must_wait).then_some((id, request))
    }

    /// Carries out a request, or refuses it. Returns the worker's exit if it is to be settled, and
    /// otherwise records the answer for the command that is waiting.
    pub(super) fn serve(&mut self, id: Cursor, request: HostRequest) -> Result<Option<WorkerExit>> {
        let refusal = match request {
            HostRequest::Settle { force, keeps_draft } => {
                let draft = || if keeps_draft { self.why_prompt_is_in_use() } else { None };
                let refusal = self.why_not_settle().or_else(draft);
                if force || refusal.is_none() {
                    return Ok(Some(WorkerExit::Settled));
                }
                refusal
            }
            HostRequest::Press(key) => {
                let agent_is_busy = self.observer.activity() != Activity::Idle;
                match self.task.why_not_press(key, agent_is_busy) {
                    Some(refusal) => Some(refusal),
                    None => self.press(key).err().map(|error| error.to_string()),
                }
            }
        };
        self.record(WorkerEvent::Answered { request: id, refusal });
        self.commit()?;
        Ok(None)
    }

    fn why_not_settle(&self) -> Option<String> {
        let busy = || self.is_busy_outside_turn().then(|| "the agent is busy".into());
        self.task.why_not_idle().or_else(busy)
    }

    /// Why ending the agent could lose something that a person has typed. `None` if it could not.
    fn why_prompt_is_in_use(&self) -> Option<String> {
        let Some(screen) = self.screen_cache.current() else {
            return Some("its pane cannot be read".into());
        };
        match self.observer.prompt(screen) {
            Prompt::Empty => None,
            Prompt::Draft(_) => Some("its prompt holds a draft".into()),
            Prompt::Unavailable(shown) => Some(shown),
        }
    }

    /// Presses a key, and observes its effect before the request is answered.
    fn press(&mut self, key: Key) -> fleet_runners::Result<()> {
        self.runner.press(self.pane, key)?;
        std::thread::sleep(PAUSE_AFTER_KEY);
        self.screen_cache.invalidate();
        self.screen_cache.get_or_capture();
        self.observe();
        Ok(())
    }

    /// Whether the agent says that it is busy although the task is idle, as it does while it
    /// compacts.
    fn is_busy_outside_turn(&self) -> bool {
        self.observer.activity() == Activity::Busy && self.task.why_not_idle().is_none()
    }
}
