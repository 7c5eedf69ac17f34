//! Brings the ledger back to the truth after a process was killed. Every command does this to the
//! tasks that it reads, so there is no daemon to do it.

use super::Fleet;
use crate::error::Result;
use crate::system::lock::{self, Lock};
use crate::system::processes;
use fleet_model::{Event, Phase, Task, TaskId, WorkerEvent, WorkerExit, WorkerStatus};

impl Fleet {
    /// `None` if the task was a half-made spawn, and is now undone.
    pub(super) fn recover(&self, task: Task) -> Result<Option<Task>> {
        let Some(mut task) = self.recover_worker(task)? else { return Ok(None) };
        task = self.notice_abandoned(task)?;
        if let Some(helper_job) = task.running_helper()
            && let Some(helper) = self.ledger.try_task(helper_job.helper)?
        {
            self.recover(helper)?;
            task = self.ledger.task(task.id)?;
        }
        let mended = self.recover_helper(&task).and_then(|()| self.put_back_if_left(&task));
        let mended = mended.and_then(|()| self.recover_merge_if_dead(&task));
        match mended {
            Ok(mended) => Ok(Some(mended.unwrap_or(task))),
            Err(error) => {
                self.say(format!("warning: cannot clear up after {}: {error}", task.name()));
                Ok(Some(task))
            }
        }
    }

    fn recover_worker(&self, task: Task) -> Result<Option<Task>> {
        let is_launching =
            task.live_worker().is_some_and(|worker| worker.life == WorkerStatus::Launching);
        let is_half_done = is_launching
            || task.accounts.handover.is_some()
            || matches!(task.phase, Phase::Spawning | Phase::Retiring(_));
        if !is_half_done {
            return self.notice_vanished(task).map(Some);
        }
        let Some(lock) = Lock::try_acquire(&self.task_dir(&task).operation_lock())? else {
            return Ok(Some(task));
        };
        // One task that cannot be mended must not hide the others.
        if let Err(error) = self.recover_operation(task.id, &lock) {
            self.say(format!("warning: cannot finish what was begun for {}: {error}", task.name()));
        }
        self.ledger.try_task(task.id)
    }

    /// Since the caller holds the task's lock, whoever began an operation is dead.
    pub(super) fn recover_operation(&self, id: TaskId, lock: &Lock) -> Result<()> {
        let Some(task) = self.ledger.try_task(id)? else { return Ok(()) };
        let mut task = self.call_off_launch(&task, WorkerExit::Vanished)?;
        if task.accounts.handover.is_some() {
            task = self.ledger.record(id, Event::HandoverUndone)?;
        }
        match &task.phase {
            Phase::Spawning => self.undo_spawn(&task, lock),
            Phase::Retiring(_) if task.spec.worktree.exists() => {
                self.ledger.record(id, Event::RetireUndone).map(drop)
            }
            Phase::Retiring(plan) => self.finish_retiring(&task, plan).map(drop),
            Phase::Planned | Phase::Active | Phase::Retired(_) => {
                self.notice_vanished(task).map(drop)
            }
        }
    }

    /// A host that starts after this finds itself ended, and leaves.
    pub(super) fn call_off_launch(&self, task: &Task, exit: WorkerExit) -> Result<Task> {
        let mut pane = None;
        let task = self.ledger.update(task.id, |task| {
            let launching =
                task.live_worker().filter(|worker| worker.life == WorkerStatus::Launching);
            pane = launching.and_then(|worker| worker.pane.clone());
            Ok(Vec::from_iter(
                launching.map(|worker| Event::Worker(worker.id, WorkerEvent::WorkerEnded(exit))),
            ))
        })?;
        if let Some(pane) = pane {
            fleet_runners::connect(task.spec.runner).close(&pane)?;
        }
        Ok(task)
    }

    pub(super) fn notice_vanished(&self, task: Task) -> Result<Task> {
        let Some(worker) = task.live_worker().filter(|worker| worker.life == WorkerStatus::Alive)
        else {
            return Ok(task);
        };
        let dir = self.task_dir(&task).worker(worker.id);
        if lock::is_held(&dir.life_lock())? {
            return Ok(task);
        }
        processes::end_owned_by(&dir.0);
        if let Some(pane) = &worker.pane {
            // It is left only under `remain-on-exit`, and retiring tries again.
            let _ = fleet_runners::connect(task.spec.runner).close(pane);
        }
        self.ledger.update(task.id, |now| {
            let unrecorded = now.live_worker().is_some_and(|current| current.id == worker.id);
            Ok(Vec::from_iter(unrecorded.then_some(Event::Worker(
                worker.id,
                WorkerEvent::WorkerEnded(WorkerExit::Vanished),
            ))))
        })
    }
}
