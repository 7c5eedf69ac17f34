//! Ends a worker and closes its pane. The worktree stays.

use fleet_model::{Event, HostRequest, Task};

use super::request::ask_host;
use crate::error::Result;
use crate::ops::context::{Context, View, refuse, view_of};
use crate::ops::recovery::{self, lock_task};
use crate::system::lock::Lock;
use crate::system::processes;

pub fn settle(cx: &Context, task: &Task, force: bool) -> Result<View> {
    let (task, lock) = lock_task(cx, task.id)?;
    match end_worker(cx, task, force, &lock)? {
        (task, Some(reason)) => refuse(cx, task, reason),
        (task, None) => remove_finished_helper(cx, &task).and_then(|()| view_of(cx, task)),
    }
}

/// Returns the reason if the worker is still there.
pub fn end_worker(
    cx: &Context,
    task: Task,
    force: bool,
    _held: &Lock,
) -> Result<(Task, Option<String>)> {
    if let Some(reason) = task.why_not_idle().filter(|_| !force) {
        return Ok((task, Some(reason)));
    }
    let task = match task.running_helper() {
        Some(helper_job) => cx
            .ledger
            .record(task.id, Event::helper_cancelled(helper_job.helper, "it was settled"))?,
        None => task,
    };
    let (task, refusal) = ask_host(cx, task, HostRequest::Settle { force })?;
    if let (Some(worker), None) = (&task.session.worker, &refusal) {
        let dir = cx.ledger.task_dir(&task);
        // The host closes its pane, and leaves, just after it records the end.
        drop(Lock::acquire(&dir.worker(worker.id).life_lock())?);
        processes::end_owned_by(&dir.workers());
        if let Some(pane) = &worker.pane {
            fleet_runners::connect(task.spec.runner, cx.env()).close(pane)?;
        }
    }
    Ok((task, refusal))
}

/// Returns once nothing is left of the task's last aide, if that has finished.
pub fn remove_finished_helper(cx: &Context, served: &Task) -> Result<()> {
    let finished = served.helpers.latest.as_ref().filter(|helper_job| helper_job.end.is_some());
    let helper =
        finished.map(|helper_job| cx.ledger.try_task(helper_job.helper)).transpose()?.flatten();
    let Some(helper) = helper.filter(|helper| helper.retirement().is_none()) else {
        return Ok(());
    };
    let (helper, lock) = lock_task(cx, helper.id)?;
    match end_worker(cx, helper, true, &lock)? {
        (helper, None) => recovery::remove_helper(cx, &helper, &lock),
        (_, Some(_)) => Ok(()),
    }
}
