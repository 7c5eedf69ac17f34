//! Asks a task's host to do something, such as press a key or end its worker. The request and the
//! answer are both events in the ledger.

use std::time::Duration;

use fleet_model::{Event, HostRequest, Task, WorkerEvent};
use fleet_process::Stopwatch;

use crate::error::Result;
use crate::ops::context::Context;
use crate::ops::recovery;

const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);

/// How often to check on the host. A host that dies records nothing, so nothing wakes the waiter.
const CHECK_HOST_EVERY: Duration = Duration::from_millis(250);

/// Sends a request to the host, and waits for the answer. Returns the updated task, and the reason
/// if the host refused or did not answer. If the task has no worker, or the worker ends meanwhile,
/// that is not a refusal.
pub(super) fn ask_host(
    cx: &Context,
    task: Task,
    request: HostRequest,
) -> Result<(Task, Option<String>)> {
    let Some(worker) = task.live_worker().map(|worker| worker.id) else {
        return Ok((task, None));
    };
    let wake_pipe = cx.ledger.listen()?;
    let task = cx.ledger.record(task.id, Event::Worker(worker, WorkerEvent::Requested(request)))?;
    let Some(&(id, _)) = task.live_worker().and_then(|worker| worker.requests.last()) else {
        return Ok((task, None));
    };
    let mut stopwatch = Stopwatch::start();
    loop {
        wake_pipe.wait(Some(CHECK_HOST_EVERY));
        let task = recovery::recover_dead_host(cx, cx.ledger.task(task.id)?)?;
        let Some(current) = task.live_worker() else { return Ok((task, None)) };
        if current.requests.iter().all(|(pending, _)| *pending != id) {
            let answer = cx.ledger.latest(task.id, |event| match event {
                Event::Worker(_, WorkerEvent::Answered { request, refusal }) if request == id => {
                    Some(refusal)
                }
                _ => None,
            })?;
            return Ok((task, answer.flatten()));
        }
        if stopwatch.elapsed() > ANSWER_TIMEOUT {
            // Answering on the host's behalf withdraws the request, so that a host that wakes later
            // does not act on it. The next pass of the loop returns this refusal.
            let refusal = Some("its host does not answer".into());
            cx.ledger.record(
                task.id,
                Event::Worker(worker, WorkerEvent::Answered { request: id, refusal }),
            )?;
        }
    }
}
