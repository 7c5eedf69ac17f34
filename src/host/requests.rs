//! Serves `keys` and `settle`, on what the host has only just seen.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::Host;
use crate::agents::Activity;
use crate::error::Result;
use fleet_model::{Cursor, HostRequest, WorkerEvent, WorkerExit};

/// Lets one key take effect before the next is judged safe.
const AFTER_KEY: Duration = Duration::from_millis(200);
/// Claude Code ignores keys for a moment after it opens a dialog.
const DIALOG_IS_DEAF: Duration = Duration::from_millis(1200);
/// An agent still calls itself busy for a moment after its turn has ended.
const WINDING_DOWN: Duration = Duration::from_secs(5);

impl Host<'_> {
    pub(super) fn request_pace(&self) -> Option<Duration> {
        self.task.live_worker()?.requests.first().map(|_| Duration::from_millis(50))
    }

    /// The oldest request, once its moment has come.
    pub(super) fn next_request(&mut self) -> Option<(Cursor, HostRequest)> {
        let (id, request) = self.task.live_worker()?.requests.first()?.clone();
        self.request_seen.take_if(|(seen, _)| *seen != id);
        let waited = self.request_seen.get_or_insert((id, Instant::now())).1.elapsed();
        let winds_down = self.is_busy_off_record() && waited < WINDING_DOWN;
        let is_deaf =
            self.task.dialog().is_some() && Timestamp::now() < self.task.since + DIALOG_IS_DEAF;
        let is_early = match request {
            HostRequest::Settle { force } => !force && winds_down,
            HostRequest::Press(_) => winds_down || is_deaf,
        };
        (!is_early).then_some((id, request))
    }

    /// Returns how the worker is to end, if it is.
    pub(super) fn serve(&mut self, id: Cursor, request: HostRequest) -> Result<Option<WorkerExit>> {
        let refusal = match request {
            HostRequest::Settle { force } => {
                let busy = || self.is_busy_off_record().then(|| "the agent is busy".into());
                match self.task.why_not_idle().or_else(busy).filter(|_| !force) {
                    None => return Ok(Some(WorkerExit::Settled)),
                    refusal => refusal,
                }
            }
            HostRequest::Press(key) => {
                let refusal =
                    self.task.why_not_press(key, self.observer.activity() != Activity::Idle);
                refusal.or_else(|| self.press(key).err().map(|error| error.to_string()))
            }
        };
        self.note(WorkerEvent::Answered { request: id, refusal });
        self.commit().map(|()| None)
    }

    fn press(&mut self, key: fleet_runners::Key) -> fleet_runners::Result<()> {
        self.runner.press(self.pane, key)?;
        std::thread::sleep(AFTER_KEY);
        self.screen_cache.forget();
        self.screen_cache.now();
        self.observe();
        Ok(())
    }

    fn is_busy_off_record(&self) -> bool {
        self.observer.activity() == Activity::Busy && self.task.why_not_idle().is_none()
    }
}
