//! Brings the ledger back to the truth after a process was killed. Every command does this to the
//! tasks that it reads, so there is no daemon to do it.

use fleet_model::goal::GoalEvent;
use fleet_model::{Event, Phase, Task, TaskId, WorkerEvent, WorkerExit, WorkerStatus};

use super::helper::recover_helper;
use super::merge::recover_merge_if_dead;
use super::retire::finish_retiring;
use super::spawn::undo_spawn;
use crate::error::Result;
use crate::ledger::Ledger;
use crate::ops::context::{self, Context};
use crate::ops::worktree;
use crate::system::lock::{self, Lock};
use crate::system::processes;

/// Waits for any other launch, settle or retire of the task, and finishes what a killed one left.
pub fn lock_task(cx: &Context, id: TaskId) -> Result<(Task, Lock)> {
    let lock = Lock::acquire(&cx.ledger.dir.task(id).operation_lock())?;
    recover_operation(cx, id, &lock)?;
    Ok((cx.ledger.task(id)?, lock))
}

/// Aides are mended too, but left out.
pub fn recover_all(cx: &Context, tasks: Vec<Task>) -> Result<Vec<Task>> {
    tasks
        .into_iter()
        .filter_map(|task| recover(cx, task).map(|it| it.filter(is_users_task)).transpose())
        .collect()
}

pub fn is_users_task(task: &Task) -> bool {
    task.spec.helper.is_none()
}

/// `None` if the task was a half-made spawn, and is now undone.
pub fn recover(cx: &Context, task: Task) -> Result<Option<Task>> {
    let Some(mut task) = recover_worker(cx, task)? else { return Ok(None) };
    task = notice_abandoned(&cx.ledger, task)?;
    if let Some(helper_job) = task.running_helper()
        && let Some(helper) = cx.ledger.try_task(helper_job.helper)?
    {
        recover(cx, helper)?;
        task = cx.ledger.task(task.id)?;
    }
    let mended =
        recover_helper(cx, &task).and_then(|()| worktree::put_back_if_left(&cx.ledger, &task));
    let mended = mended.and_then(|()| recover_merge_if_dead(cx, &task));
    match mended {
        Ok(mended) => Ok(Some(mended.unwrap_or(task))),
        Err(error) => {
            cx.caller.warn(format!("cannot clear up after {}: {error}", task.name()));
            Ok(Some(task))
        }
    }
}

fn recover_worker(cx: &Context, task: Task) -> Result<Option<Task>> {
    let is_launching =
        task.live_worker().is_some_and(|worker| worker.life == WorkerStatus::Launching);
    let is_half_done = is_launching
        || task.accounts.handover.is_some()
        || matches!(task.phase, Phase::Spawning | Phase::Retiring(_));
    if !is_half_done {
        return notice_vanished(cx, task).map(Some);
    }
    let Some(lock) = Lock::try_acquire(&cx.ledger.task_dir(&task).operation_lock())? else {
        return Ok(Some(task));
    };
    // One task that cannot be mended must not hide the others.
    if let Err(error) = recover_operation(cx, task.id, &lock) {
        cx.caller.warn(format!("cannot finish what was begun for {}: {error}", task.name()));
    }
    cx.ledger.try_task(task.id)
}

/// Since the caller holds the task's lock, whoever began an operation is dead.
fn recover_operation(cx: &Context, id: TaskId, lock: &Lock) -> Result<()> {
    let Some(task) = cx.ledger.try_task(id)? else { return Ok(()) };
    let mut task = call_off_launch(cx, &task, WorkerExit::Vanished)?;
    if task.accounts.handover.is_some() {
        task = cx.ledger.record(id, Event::HandoverUndone)?;
    }
    match &task.phase {
        Phase::Spawning => undo_spawn(cx, &task, lock),
        Phase::Retiring(_) if task.spec.worktree.exists() => {
            cx.ledger.record(id, Event::RetireUndone).map(drop)
        }
        Phase::Retiring(plan) => finish_retiring(cx, &task, plan).map(drop),
        Phase::Planned | Phase::Active | Phase::Retired(_) => notice_vanished(cx, task).map(drop),
    }
}

/// A host that starts after this finds itself ended, and leaves.
pub fn call_off_launch(cx: &Context, task: &Task, exit: WorkerExit) -> Result<Task> {
    let mut pane = None;
    let task = cx.ledger.update(task.id, |task| {
        let launching = task.live_worker().filter(|worker| worker.life == WorkerStatus::Launching);
        pane = launching.and_then(|worker| worker.pane.clone());
        Ok(Vec::from_iter(
            launching.map(|worker| Event::Worker(worker.id, WorkerEvent::WorkerEnded(exit))),
        ))
    })?;
    if let Some(pane) = pane {
        fleet_runners::connect(task.spec.runner, cx.env()).close(&pane)?;
    }
    Ok(task)
}

pub fn notice_vanished(cx: &Context, task: Task) -> Result<Task> {
    let Some(worker) = task.live_worker().filter(|worker| worker.life == WorkerStatus::Alive)
    else {
        return Ok(task);
    };
    let dir = cx.ledger.task_dir(&task).worker(worker.id);
    if lock::is_held(&dir.life_lock())? {
        return Ok(task);
    }
    tracing::warn!(task = %task.name(), "the host of worker {} has died", worker.id);
    processes::end_owned_by(&dir.0);
    if let Some(pane) = &worker.pane {
        // It is left only under `remain-on-exit`, and retiring tries again.
        let _ = fleet_runners::connect(task.spec.runner, cx.env()).close(pane);
    }
    cx.ledger.update(task.id, |now| {
        let unrecorded = now.live_worker().is_some_and(|current| current.id == worker.id);
        Ok(Vec::from_iter(
            unrecorded.then_some(Event::Worker(
                worker.id,
                WorkerEvent::WorkerEnded(WorkerExit::Vanished),
            )),
        ))
    })
}

fn notice_abandoned(ledger: &Ledger, task: Task) -> Result<Task> {
    let is_due = |task: &Task| {
        Ok(task.live_goal().is_some_and(|goal| !goal.is_abandoned)
            && !context::goal_has_driver(ledger, task)?)
    };
    match is_due(&task)? {
        true => ledger.update(task.id, |now| {
            is_due(now).map(|it| Vec::from_iter(it.then_some(Event::Goal(GoalEvent::Abandoned))))
        }),
        false => Ok(task),
    }
}
