//! Ends a worker and closes its pane. The worktree stays.

use super::{Fleet, View};
use crate::error::Result;
use crate::system::lock::Lock;
use crate::system::processes;
use fleet_model::{Event, HostRequest, Task};

impl Fleet {
    pub fn settle(&self, task: &Task, force: bool) -> Result<View> {
        let (task, lock) = self.lock_task(task.id)?;
        match self.end_worker(task, force, &lock)? {
            (task, Some(reason)) => self.refuse(task, reason),
            (task, None) => self.remove_finished_helper(&task).and_then(|()| self.view(task)),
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
        let task = match task.running_helper() {
            Some(helper_job) => self
                .ledger
                .record(task.id, Event::helper_cancelled(helper_job.helper, "it was settled"))?,
            None => task,
        };
        let (task, refusal) = self.ask_host(task, HostRequest::Settle { force })?;
        if let (Some(worker), None) = (&task.session.worker, &refusal) {
            let dir = self.task_dir(&task);
            // The host closes its pane, and leaves, just after it records the end.
            drop(Lock::acquire(&dir.worker(worker.id).life_lock())?);
            processes::end_owned_by(&dir.workers());
            if let Some(pane) = &worker.pane {
                fleet_runners::connect(task.spec.runner).close(pane)?;
            }
        }
        Ok((task, refusal))
    }
}
