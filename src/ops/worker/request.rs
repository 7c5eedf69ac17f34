//! Asks something of a task's host, through the ledger, and awaits the answer.

use std::time::Duration;

use fleet_model::{Event, HostRequest, Task, WorkerEvent};
use fleet_process::Stopwatch;

use crate::error::Result;
use crate::ops::context::Context;
use crate::ops::recovery;

const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);

const RECHECK: Duration = Duration::from_millis(250);

/// Returns the task afterwards, and the host's reason if it refused.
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
    let mut asked = Stopwatch::start();
    loop {
        wake_pipe.wait(Some(RECHECK));
        let task = recovery::notice_vanished(cx, cx.ledger.task(task.id)?)?;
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
        if asked.elapsed() > ANSWER_TIMEOUT {
            // Withdrawn, so that a host that wakes later does not act on it.
            let refusal = Some("its host does not answer".into());
            cx.ledger.record(
                task.id,
                Event::Worker(worker, WorkerEvent::Answered { request: id, refusal }),
            )?;
        }
    }
}
