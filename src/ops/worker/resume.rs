//! Starts a new worker for a task whose previous worker has ended.

use fleet_model::{
    ErrorCause, Event, FarAnswer, FarRequest, MessageId, State, Task, TaskKind, WorkerExit,
};
use serde::Serialize;

use super::launch::{open_pane, start_host};
use super::send::write_message;
use super::settle::{EndWorker, end_worker};
use crate::error::{Code, Error, Result};
use crate::ledger::Ledger;
use crate::ops::context::{Context, View, refuse, view_of};
use crate::ops::far;
use crate::ops::recovery::{self, lock_task};
use crate::system::lock::Lock;
use crate::system::processes;
use crate::{agents, briefs};

/// What a task's next worker starts from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Restart {
    /// The last worker's conversation, if its transcript is still there.
    KeepConversation,
    /// The brief alone, as with `--afresh`.
    FromBrief,
}

/// What a resumed worker starts from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Resumed {
    /// The worker continues the task's earlier conversation.
    Conversation,
    /// The worker starts a new conversation from the brief.
    Afresh,
}

impl Resumed {
    /// `None` if the answer tells of no new worker.
    fn of(answer: &FarAnswer) -> Option<Self> {
        match answer {
            FarAnswer::Launched { is_afresh: true } => Some(Self::Afresh),
            FarAnswer::Launched { is_afresh: false } => Some(Self::Conversation),
            _ => None,
        }
    }
}

/// Sends a far task's copy a request that may start a worker.
pub(super) fn ask_for_worker(
    cx: &Context,
    task: &Task,
    request: FarRequest,
) -> Result<(View, Option<Resumed>)> {
    match far::ask(cx, task, request)? {
        (task, FarAnswer::Refused(reason)) => Ok((refuse(cx, task, reason)?, None)),
        (task, answer) => Ok((view_of(cx, task)?, Resumed::of(&answer))),
    }
}

/// Starts a worker for a task that has none. A worker that is waiting at a usage limit is told
/// to try again instead, and so is a worker whose turn ended in an error.
///
/// Returns the task's view, and how the task was resumed. That is `None` after a refusal, or if the
/// task already has a worker, so two commands that run at once start only one worker.
pub fn resume(cx: &Context, task: &Task, restart: Restart) -> Result<(View, Option<Resumed>)> {
    let (mut task, lock) = lock_task(cx, task.id)?;
    if let Some(reason) = why_unreachable(&task) {
        return Ok((refuse(cx, task, reason)?, None));
    }
    if task.is_far() && task.far.fault.is_none() {
        return ask_for_worker(
            cx,
            &task,
            FarRequest::Resume { is_afresh: restart == Restart::FromBrief },
        );
    }
    // A new sign-in or a new conversation takes a new process.
    let has_failed = task.error_cause().is_some() && !task.has_restart_note();
    if has_failed
        && (restart == Restart::FromBrief || task.error_cause() == Some(ErrorCause::SignIn))
    {
        let when = if task.awaits_retry() { EndWorker::AtOnce } else { EndWorker::IfIdle };
        let (ended, refusal) = end_worker(cx, task, when, &lock)?;
        if let Some(reason) = refusal {
            return Ok((refuse(cx, ended, reason)?, None));
        }
        task = ended;
    }
    // The user may know that the limit or the outage has ended sooner than fleet expects.
    if task.live_worker().is_some() && (task.state() == State::Limited || has_failed) {
        let task = queue_restart_note(&cx.ledger, &task, Resumed::Conversation)?;
        return Ok((view_of(cx, task)?, Some(Resumed::Conversation)));
    }
    if task.live_worker().is_none() && task.session.turn.is_none() {
        warn_of_new_setup(cx, &task);
    }
    let (task, resumed) = ensure_worker(cx, task, restart, &lock)?;
    Ok((view_of(cx, task)?, resumed))
}

/// Starts a worker unless the task has a live worker. Returns the updated task, and how the new
/// worker started, or `None` if no worker was needed. `lock` is the task's operation lock.
pub fn ensure_worker(
    cx: &Context,
    mut task: Task,
    restart: Restart,
    lock: &Lock,
) -> Result<(Task, Option<Resumed>)> {
    if task.is_far() {
        return match far::await_worker(cx, task)? {
            (_, Some(FarAnswer::Refused(reason))) => Err(Error::new(Code::NoWorker, reason)),
            (task, answer) => Ok((task, answer.as_ref().and_then(Resumed::of))),
        };
    }
    if task.live_worker().is_some() {
        return Ok((task, None));
    }
    processes::end_owned_by(&cx.ledger.task_dir(&task).workers());
    task = look_for_receipt(&cx.ledger, task)?;
    let earlier =
        if restart == Restart::FromBrief { None } else { task.session.conversation.clone() };
    let conversation = earlier.filter(|conversation| conversation.record.exists());
    let resumed = if conversation.is_some() { Resumed::Conversation } else { Resumed::Afresh };
    if task.needs_restart_note(conversation.is_some()) {
        task = queue_restart_note(&cx.ledger, &task, resumed)?;
    } else if resumed == Resumed::Afresh {
        reword_restart_note(&cx.ledger, &task)?;
    }
    let started =
        open_pane(cx, &task, lock).and_then(|sender| start_host(cx, &task, sender, conversation));
    match started {
        Ok(task) => Ok((task, Some(resumed))),
        Err(error) => {
            tracing::warn!(task = %task.name(), "cannot start a worker: {}", error.for_log());
            recovery::call_off_launch(cx, &task, WorkerExit::Failed(error.to_string()))?;
            Err(error)
        }
    }
}

/// Records the message that was last typed as delivered, if the agent's transcript has it. The
/// previous host may have died before it recorded that, and the message must not be sent twice.
pub(super) fn look_for_receipt(ledger: &Ledger, task: Task) -> Result<Task> {
    if let Some(message) = task.messages.offered
        && let Some(conversation) = &task.session.conversation
        && agents::has_receipt(&task.spec.agent.kind, conversation, &briefs::line(message))
    {
        return ledger.record(task.id, Event::ReceiptFound(message));
    }
    Ok(task)
}

/// Queues a message that tells a restarted worker where its task stands.
pub(super) fn queue_restart_note(ledger: &Ledger, task: &Task, resumed: Resumed) -> Result<Task> {
    let message = task.messages.next;
    write_message(ledger, task, message, &briefs::restart(task, resumed == Resumed::Afresh))?;
    ledger.record(task.id, Event::RestartQueued(message))
}

/// Rewrites a restart note that is still queued, for a worker that starts from the brief. The note
/// may have been written for a worker that had the conversation, and then says nothing of the brief.
fn reword_restart_note(ledger: &Ledger, task: &Task) -> Result<()> {
    let is_queued = |note: &MessageId| task.messages.queue.contains(note);
    let Some(note) = task.messages.restart_note.filter(is_queued) else { return Ok(()) };
    write_message(ledger, task, note, &briefs::restart(task, true))
}

/// Why the task cannot be given a worker or a message. `None` if it can.
pub fn why_unreachable(task: &Task) -> Option<&'static str> {
    match task.spec.kind() {
        TaskKind::Headless => Some("it is a headless run; run `fleet exec` again"),
        _ if task.retirement().is_some() => {
            Some("it is retired; to go on with its work, spawn a task with --on and its branch")
        }
        _ if task.awaits_earlier_tasks() => {
            Some("it starts once the tasks that it waits for are merged")
        }
        TaskKind::NotStarted | TaskKind::Helper => {
            Some("it has not started; `fleet run` starts it")
        }
        TaskKind::OnBranch if task.is_far() || task.spec.worktree.exists() => None,
        TaskKind::OnBranch => Some("its worktree is gone; `fleet retire --abandon` clears it away"),
    }
}

/// Warns if the configured set-up differs from the task's. A task keeps the set-up that it began
/// with, which may surprise a user who has fixed the configuration after set-up failed.
fn warn_of_new_setup(cx: &Context, task: &Task) {
    if cx.config().is_ok_and(|config| config.setup_commands() != task.spec.setup) {
        let name = task.name();
        cx.caller.warn(format!(
            "{name}: it keeps the set-up that it began with. \
             To use the one in the configuration: fleet edit {name} --reload"
        ));
    }
}
