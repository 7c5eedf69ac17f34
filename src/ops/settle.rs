//! Ends a worker and closes its pane. The worktree stays.

use super::{Fleet, View};
use crate::error::Result;
use crate::model::{Event, Request, Task};
use crate::system::lock::Lock;
use crate::system::processes;

impl Fleet {
    pub fn settle(&self, task: &Task, force: bool) -> Result<View> {
        let (task, lock) = self.take(task.id)?;
        match self.end_worker(task, force, &lock)? {
            (task, Some(reason)) => self.refuse(task, reason),
            (task, None) => self.see_off_aide(&task).and_then(|()| self.view(task)),
        }
    }

    /// Returns the reason if the worker is still there.
    pub(super) fn end_worker(
        &self,
        task: Task,
        force: bool,
        _held: &Lock,
    ) -> Result<(Task, Option<String>)> {
        if let Some(reason) = task.why_not_idle().filter(|_| !force) {
            return Ok((task, Some(reason)));
        }
        let task = match task.errand_under_way() {
            Some(errand) => self
                .ledger
                .record(task.id, Event::errand_called_off(errand.aide, "it was settled"))?,
            None => task,
        };
        let (task, refusal) = self.request(task, Request::Settle { force })?;
        if let (Some(worker), None) = (&task.worker, &refusal) {
            let dir = self.dir(&task);
            // The host closes its pane, and leaves, just after it records the end.
            drop(Lock::acquire(&dir.worker(worker.id).life_lock())?);
            processes::end_owned_by(&dir.workers());
            if let Some(pane) = &worker.pane {
                task.spec.runner.runner().close(pane)?;
            }
        }
        Ok((task, refusal))
    }
}
