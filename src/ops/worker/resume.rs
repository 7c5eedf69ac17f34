//! Starts a new worker for a task whose last one has ended.

use fleet_model::{Event, State, Task, WorkerExit};

use super::launch::{open_pane, start_host};
use super::send::write_message;
use crate::error::Result;
use crate::ledger::Ledger;
use crate::ops::context::{Context, View, refuse, view_of};
use crate::ops::recovery::{self, lock_task};
use crate::system::lock::Lock;
use crate::system::processes;
use crate::{agents, briefs};

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Resumed {
    /// With its own conversation.
    Conversation,
    /// From the brief.
    Afresh,
}

/// Does nothing to a task that has a worker, so two at once start one.
pub fn resume(cx: &Context, task: &Task, afresh: bool) -> Result<(View, Option<Resumed>)> {
    let (task, lock) = lock_task(cx, task.id)?;
    if let Some(reason) = why_unreachable(&task) {
        return Ok((refuse(cx, task, reason)?, None));
    }
    // Someone who knows better than the recorded reset can have it try at once.
    if task.live_worker().is_some() && task.state() == State::Limited {
        return Ok((
            view_of(cx, queue_restart_note(&cx.ledger, &task, false)?)?,
            Some(Resumed::Conversation),
        ));
    }
    if task.live_worker().is_none() && task.session.turn.is_none() {
        warn_of_new_setup(cx, &task);
    }
    let (task, resumed) = ensure_worker(cx, task, afresh, &lock)?;
    Ok((view_of(cx, task)?, resumed))
}

pub fn ensure_worker(
    cx: &Context,
    mut task: Task,
    afresh: bool,
    lock: &Lock,
) -> Result<(Task, Option<Resumed>)> {
    if task.live_worker().is_some() {
        return Ok((task, None));
    }
    processes::end_owned_by(&cx.ledger.task_dir(&task).workers());
    task = look_for_receipt(&cx.ledger, task)?;
    let conversation = task.session.conversation.clone().filter(|it| !afresh && it.record.exists());
    if task.needs_restart_note(conversation.is_some()) {
        task = queue_restart_note(&cx.ledger, &task, conversation.is_none())?;
    }
    let resumed = if conversation.is_some() { Resumed::Conversation } else { Resumed::Afresh };
    match open_pane(cx, &task, lock).and_then(|sender| start_host(cx, &task, sender, conversation))
    {
        Ok(task) => Ok((task, Some(resumed))),
        Err(error) => {
            tracing::warn!(task = %task.name(), "cannot start a worker: {}", crate::log::describe(&error));
            recovery::call_off_launch(cx, &task, WorkerExit::Failed(error.to_string()))
                .and(Err(error))
        }
    }
}

/// The last host may have died between typing a line and recording its receipt.
pub(super) fn look_for_receipt(ledger: &Ledger, task: Task) -> Result<Task> {
    match (task.messages.offered, &task.session.conversation) {
        (Some(message), Some(conversation))
            if agents::has_receipt(&task.spec.agent.kind, conversation, &briefs::line(message)) =>
        {
            ledger.record(task.id, Event::ReceiptFound(message))
        }
        _ => Ok(task),
    }
}

pub(super) fn queue_restart_note(ledger: &Ledger, task: &Task, afresh: bool) -> Result<Task> {
    let message = task.messages.next;
    write_message(ledger, task, message, &briefs::restart(task, afresh))?;
    ledger.record(task.id, Event::RestartQueued(message))
}

pub fn why_unreachable(task: &Task) -> Option<&'static str> {
    match task.retirement() {
        _ if task.spec.headless.is_some() => Some("it is a headless run; run `fleet exec` again"),
        None if !task.spec.has_branch() => Some("it has not started; `fleet run` starts it"),
        Some(_) => {
            Some("it is retired; to build on its work, spawn a task with --base and its branch")
        }
        None => (!task.spec.worktree.exists())
            .then_some("its worktree is gone; `fleet retire --abandon` clears it away"),
    }
}

/// The same for set-up, which someone may have mended after it failed.
fn warn_of_new_setup(cx: &Context, task: &Task) {
    if cx.config().is_ok_and(|config| config.setup != task.spec.setup) {
        let name = task.name();
        cx.caller.warn(format!("{name}: it keeps the set-up that it began with. To use the one in the configuration: fleet edit {name} --reload"));
    }
}
