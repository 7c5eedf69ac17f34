//! Asks a task's copy to do something, and waits for the answer. Both are events in the ledger.

use std::time::{Duration, Instant};

use fleet_model::{
    Cursor, Event, FarAnswer, FarEvent, FarRequest, PendingRequest, Task, WorkerEvent, WorkerExit,
};

use super::link_status::LinkKeeper;
use crate::error::{Code, Error, Result};
use crate::ledger::RECHECK;
use crate::ops::context::Context;

/// How long a command waits for a pod, before it leaves the rest to the link.
const AWAIT_POD: Duration = Duration::from_secs(30);

/// Returns the updated task and the answer. A failure on the far machine is returned as an error, and so is a cut
/// link, after which the request may or may not have been carried out.
pub fn ask(cx: &Context, task: &Task, request: FarRequest) -> Result<(Task, FarAnswer)> {
    let task = cx.ledger.record(task.id, Event::Far(FarEvent::Requested(request)))?;
    let Some(&pending) = task.far.pending.last() else {
        return Ok((task, FarAnswer::Refused("it is retired".into())));
    };
    let (task, answer) = await_answer(cx, &task, pending)?;
    // Only a change of terms takes a request back without an answer.
    Ok((task, answer.unwrap_or_else(|| FarAnswer::Refused("its terms changed meanwhile".into()))))
}

/// As [`ask`], for a request that is either carried out or refused.
pub fn ask_or_refusal(
    cx: &Context,
    task: &Task,
    request: FarRequest,
) -> Result<(Task, Option<String>)> {
    Ok(match ask(cx, task, request)? {
        (task, FarAnswer::Refused(reason)) => (task, Some(reason)),
        (task, _) => (task, None),
    })
}

/// Sees to it that the task has a worker and that the worker has its messages, and waits for that unless the
/// machine is unreachable. Returns the updated task, and the answer if there is one.
pub fn await_worker(cx: &Context, mut task: Task) -> Result<(Task, Option<FarAnswer>)> {
    let last_durable = |task: &Task| task.far.pending.iter().rfind(|it| it.is_durable()).copied();
    if task.far.fault.is_some() || (last_durable(&task).is_none() && task.live_worker().is_none()) {
        task = cx.ledger.record(task.id, Event::Far(FarEvent::Requested(FarRequest::Start)))?;
    }
    match last_durable(&task) {
        Some(pending) => await_answer(cx, &task, pending),
        None => Ok((task, None)),
    }
}

fn await_answer(
    cx: &Context,
    task: &Task,
    request: PendingRequest,
) -> Result<(Task, Option<FarAnswer>)> {
    let (id, machine) = (task.id, task.machine());
    let wake_pipe = cx.ledger.listen()?;
    let mut link = LinkKeeper::new(cx, &machine);
    let (asked_at, mut said) = (Instant::now(), None);
    loop {
        let task = cx.ledger.task(id)?;
        if let Some(fault) = task.far.fault.clone() {
            return Err(fault.into());
        }
        if task.far.request(request.id).is_none() || task.retirement().is_some() {
            return answer_to(cx, &task, request.id).map(|answer| (task, answer));
        }
        link.tend()?;
        if let Some(why) = &task.far.obstacle {
            if request.is_durable() && (task.far.copy.is_some() || asked_at.elapsed() > AWAIT_POD) {
                return Ok((task, None));
            }
            if task.far.copy.is_none() && said.replace(why.clone()).as_ref() != Some(why) {
                cx.caller.say(format!("{}: {why}", task.name()));
            }
        }
        wake_pipe.wait(Some(RECHECK));
    }
}

fn answer_to(cx: &Context, task: &Task, id: Cursor) -> Result<Option<FarAnswer>> {
    let found = cx.ledger.latest(task.id, |event| match event {
        Event::Far(FarEvent::Answered { request, answer, warnings }) if request == id => {
            Some((answer, warnings))
        }
        _ => None,
    })?;
    let Some((answer, warnings)) = found else { return Ok(None) };
    let machine = task.machine();
    for warning in warnings {
        cx.caller.warn(format!("on {machine}: {warning}"));
    }
    match answer {
        FarAnswer::Failed(fault) => Err(Error::from(fault)),
        answer => Ok(Some(answer)),
    }
}

/// The error for an answer that the operation cannot go on from.
pub fn unexpected(task: &Task, answer: FarAnswer) -> Error {
    let why = match answer {
        FarAnswer::Refused(reason) => reason,
        _ => "it has answered another question".into(),
    };
    Error::new(Code::Machine, format!("on {}: {why}", task.machine()))
}

/// The events that say that the task's copy is gone, and its worker with it.
pub fn events_for_loss(task: &Task, why: String) -> Vec<Event> {
    let vanished = WorkerEvent::WorkerEnded(WorkerExit::Vanished);
    let ended = task.live_worker().map(|worker| Event::Worker(worker.id, vanished));
    [Event::Far(FarEvent::Lost(why))].into_iter().chain(ended).collect()
}
