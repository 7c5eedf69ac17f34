//! Ends a worker and closes its pane. The worktree stays.

use fleet_model::{Event, FarRequest, HostRequest, Task, TaskId};

use super::request::ask_host;
use crate::error::Result;
use crate::ops::context::{Context, View, refuse, view_of};
use crate::ops::far;
use crate::ops::recovery::{self, lock_task};
use crate::system::lock::Lock;
use crate::system::processes;

/// When a worker may be ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EndWorker {
    /// A worker that is running or waiting is left alone.
    IfIdle,
    /// As `IfIdle`, and a worker whose prompt may hold a person's draft is left alone too.
    IfUnused,
    /// Even in the middle of a turn, as with `--force`.
    AtOnce,
}

/// Ends the task's worker and any helper. The view has the refusal, if the worker is left alone.
pub fn settle(cx: &Context, task: &Task, when: EndWorker) -> Result<View> {
    let (task, lock) = lock_task(cx, task.id)?;
    let (task, refusal) = end_worker(cx, task, when, &lock)?;
    if let Some(reason) = refusal {
        return refuse(cx, task, reason);
    }
    remove_finished_helper(cx, &task)?;
    // A pod costs something even while it is idle, and merged work needs none.
    if task.is_merged() && task.holds_pod() {
        let (task, refusal) = far::ask_or_refusal(cx, &task, FarRequest::Remove { head: None })?;
        return Ok(View { refusal, ..view_of(cx, task)? });
    }
    view_of(cx, task)
}

/// Ends the agents that are at work on the task, so that a later run can go on with it at no cost
/// to its repair budget. An agent that is idle, or waits at a dialog, is left alone.
pub fn suspend(cx: &Context, task: &Task) -> Result<View> {
    let (_, lock) = lock_task(cx, task.id)?;
    let mut helper = None;
    let task = cx.ledger.update(task.id, |now| {
        if now.is_at_rest() {
            return Ok(Vec::new());
        }
        helper = now.running_helper().map(|job| job.helper);
        Ok(vec![Event::Suspended])
    })?;
    if let Some(helper) = helper {
        end_and_remove_helper(cx, helper)?;
    }
    if !task.is_worker_busy() {
        return view_of(cx, task);
    }
    let (task, refusal) = end_worker(cx, task, EndWorker::AtOnce, &lock)?;
    Ok(View { refusal, ..view_of(cx, task)? })
}

/// Cancels the task's running helper job, ends its worker, and waits for the host to exit.
///
/// Returns the updated task, and the reason if the worker was not ended.
/// `_held` is the task's operation lock.
pub fn end_worker(
    cx: &Context,
    mut task: Task,
    when: EndWorker,
    _held: &Lock,
) -> Result<(Task, Option<String>)> {
    if when != EndWorker::AtOnce
        && let Some(reason) = task.why_not_idle()
    {
        return Ok((task, Some(reason)));
    }
    if let Some(helper_job) = task.running_helper() {
        let cancelled = Event::helper_cancelled(helper_job.helper, "it was settled");
        task = cx.ledger.record(task.id, cancelled)?;
    }
    let (force, keeps_draft) = (when == EndWorker::AtOnce, when == EndWorker::IfUnused);
    if task.is_far() {
        let may_have_worker = task.live_worker().is_some() || !task.far.pending.is_empty();
        if task.far.copy.is_none() || !may_have_worker {
            return Ok((task, None));
        }
        return far::ask_or_refusal(cx, &task, FarRequest::Settle { force, keeps_draft });
    }
    let (task, refusal) = ask_host(cx, task, HostRequest::Settle { force, keeps_draft })?;
    if refusal.is_none()
        && let Some(worker) = &task.session.worker
    {
        let dir = cx.ledger.task_dir(&task);
        // The host records the worker's end just before it closes its pane and exits. It holds the
        // life lock until then, so taking that lock waits for the exit.
        drop(Lock::acquire(&dir.worker(worker.id).life_lock())?);
        processes::end_owned_by(&dir.workers());
        if let Some(pane) = &worker.pane {
            fleet_runners::connect(task.spec.runner, cx.env()).close(pane)?;
        }
    }
    Ok((task, refusal))
}

/// Ends and removes the latest helper of `served`, if the helper's job has ended. A helper whose
/// host refuses to end is left for recovery to remove later.
pub fn remove_finished_helper(cx: &Context, served: &Task) -> Result<()> {
    let Some(job) = served.helpers.latest.as_ref().filter(|job| job.end.is_some()) else {
        return Ok(());
    };
    end_and_remove_helper(cx, job.helper)
}

/// Does nothing to a helper that is retired or on a far machine, where the link removes it once it is dismissed.
pub fn end_and_remove_helper(cx: &Context, helper: TaskId) -> Result<()> {
    let helper = cx.ledger.try_task(helper)?;
    let Some(helper) = helper.filter(|helper| helper.retirement().is_none() && !helper.is_far())
    else {
        return Ok(());
    };
    let (helper, lock) = lock_task(cx, helper.id)?;
    let (helper, refusal) = end_worker(cx, helper, EndWorker::AtOnce, &lock)?;
    if refusal.is_some() {
        return Ok(());
    }
    recovery::remove_helper(cx, &helper, &lock)
}
