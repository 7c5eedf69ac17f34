//! Makes a task unattended after it has started, for a run that is to be left alone.

use fleet_model::{Agent, Event, State, Task};

use super::resume::{Restart, ensure_worker, look_for_receipt};
use super::settle::{EndWorker, end_worker, suspend};
use crate::error::Result;
use crate::ops::context::Context;
use crate::ops::recovery::lock_task;

/// Gives the task `agent`, which is its present agent in unattended form. A live worker cannot
/// enter a sandbox, so it is ended, and the next worker continues its conversation. A prompt that
/// the worker was waiting at goes unanswered.
pub fn make_unattended(cx: &Context, task: &Task, agent: Agent) -> Result<()> {
    // The run resumes a suspended task in its turn, at no cost to the task's repair budget.
    suspend(cx, task)?;
    let (task, lock) = lock_task(cx, task.id)?;
    let is_waiting = task.state() == State::Waiting;
    let was_at_dialog = is_waiting && task.running_helper().is_none();
    let when = if is_waiting { EndWorker::AtOnce } else { EndWorker::IfUnused };
    let (task, refusal) = end_worker(cx, task, when, &lock)?;
    if let Some(reason) = refusal {
        cx.caller.warn(format!("{} can still stop at a prompt, since {reason}", task.name()));
        return Ok(());
    }
    let task = look_for_receipt(&cx.ledger, task)?;
    let conversation = task.session.conversation.clone();
    let task =
        cx.ledger.record(task.id, Event::Reassigned { agent: Box::new(agent), conversation })?;
    cx.caller.say(format!("{} is unattended from now on.", task.name()));
    if was_at_dialog {
        ensure_worker(cx, task, Restart::KeepConversation, &lock)?;
    }
    Ok(())
}
