//! Decides what a failed or closed connection means for the tasks that need it.

use std::time::{Duration, Instant};

use fleet_model::{Cursor, Event, FarAnswer, FarEvent, FarFault, Task};

use super::Link;
use super::session::{Site, Stage};
use crate::error::{Code, Error, Result};
use crate::ledger::TaskEntry;
use crate::machines::Obstacle;
use crate::ops::far;

const POD_PAUSE: Duration = Duration::from_millis(700);
/// The pause between tries while an outage is young, and the longest pause later.
const SHORT_PAUSE: Duration = Duration::from_secs(1);
const LONG_PAUSE: Duration = Duration::from_secs(30);

impl Link<'_> {
    pub(super) fn handle_close(&mut self, site: &Site, obstacle: Obstacle) -> Result<()> {
        let Some(session) = self.sessions.get_mut(site) else { return Ok(()) };
        session.tasks.clear();
        let pause = match &obstacle {
            Obstacle::Starting(_) | Obstacle::Gone(_) => {
                session.down_since = None;
                POD_PAUSE
            }
            Obstacle::Unreachable(error) | Obstacle::Refused(error) => {
                session.down_since.get_or_insert_with(Instant::now);
                // Many hosts ban an address that keeps failing to log in.
                let is_lasting = matches!(obstacle, Obstacle::Refused(_))
                    || error.message.contains("Permission denied");
                if is_lasting {
                    LONG_PAUSE
                } else {
                    (session.outage() / 10).clamp(SHORT_PAUSE, LONG_PAUSE)
                }
            }
        };
        // Kubernetes says why a pod has ended only for the moment in which it still lists the pod.
        // So the first try comes at once, unless connections keep closing.
        let is_sudden = session.is_open()
            && session.closed_at.replace(Instant::now()).is_none_or(|at| at.elapsed() > LONG_PAUSE);
        let pause = if is_sudden { Duration::ZERO } else { pause };
        session.stage = Stage::RetryAt(Instant::now() + pause);
        let has_lost_before = match &obstacle {
            Obstacle::Gone(why) => session.loss.replace(why.clone()).is_some(),
            _ => false,
        };
        let cause = Cause::of(obstacle, has_lost_before, self);
        tracing::info!("there is no connection: {}", cause.why);
        if let Some(session) = self.sessions.get_mut(site) {
            session.obstacle = Some(cause.why.clone());
        }
        self.fail_queries(site, &cause.fault)?;
        let entries: Vec<_> = self
            .tasks_at(site)
            .map(|task| (TaskEntry::Known(task.id), cause.events_for(task)))
            .filter(|(_, events)| !events.is_empty())
            .collect();
        if entries.is_empty() { Ok(()) } else { self.cx.ledger.register(entries).map(drop) }
    }

    /// Records that a request, or with `None` the making of a copy, has failed.
    pub(super) fn record_failure(
        &self,
        task: &Task,
        request: Option<Cursor>,
        fault: FarFault,
    ) -> Result<()> {
        let events = match request {
            Some(request) if task.far.request(request).is_some_and(|it| !it.is_durable()) => {
                vec![failed(request, &fault)]
            }
            // A message stays pending, and the task shows as failed until the user tries again.
            _ => vec![Event::Far(FarEvent::NotPlaced(fault))],
        };
        self.cx.ledger.update(task.id, |_| Ok(events)).map(drop)
    }
}

/// Why there is no connection, and what follows from that.
struct Cause {
    /// What a task's summary says.
    why: String,
    /// What a command is told whose request is withdrawn.
    fault: FarFault,
    /// Whether the requests that a command waits for are withdrawn.
    withdraws: bool,
    /// Whether it is no use to go on trying for a new copy.
    is_final: bool,
    /// Whether the copy has gone with its pod.
    is_loss: bool,
    is_pod_gone: bool,
}

impl Cause {
    fn of(obstacle: Obstacle, has_lost_before: bool, link: &Link) -> Self {
        let is_pod_gone = matches!(obstacle, Obstacle::Gone(_));
        // If the template cannot be read, the files may be on a volume for all that is known.
        let may_have_volume =
            || !matches!(link.connector.cluster(), Ok(Some(it)) if !it.has_volume());
        let withdraws = !matches!(obstacle, Obstacle::Starting(_));
        // A first pod that is gone may be left over from an earlier copy.
        let is_final = matches!(obstacle, Obstacle::Refused(_)) || has_lost_before;
        let error = obstacle.into_error();
        let (why, machine) = (error.message.clone(), link.machine);
        let message = match error.code {
            Code::Unreachable if !is_pod_gone => format!("{machine} is unreachable: {why}"),
            _ => format!("on {machine}: {why}"),
        };
        let fault = Error { message, ..error }.into();
        Self {
            why,
            fault,
            withdraws,
            is_final,
            is_loss: is_pod_gone && !may_have_volume(),
            is_pod_gone,
        }
    }

    fn events_for(&self, task: &Task) -> Vec<Event> {
        let has_copy = task.far.copy.is_some();
        if self.is_final && !has_copy {
            return vec![Event::Far(FarEvent::NotPlaced(self.fault.clone()))];
        }
        let mut events = Vec::new();
        if self.is_loss && has_copy {
            events = far::events_for_loss(task, self.why.clone());
        } else if task.far.obstacle.as_ref() != Some(&self.why) {
            events.push(Event::Far(FarEvent::Unreachable(self.why.clone())));
            if self.is_pod_gone && has_copy {
                let note =
                    format!("{}, so it has a new one, with the files on its volume", self.why);
                events.push(Event::Far(FarEvent::Noted(Some(note))));
            }
        }
        if self.withdraws && (has_copy || !self.is_pod_gone) {
            let withdrawn = task.far.pending.iter().filter(|request| !request.is_durable());
            events.extend(withdrawn.map(|request| failed(request.id, &self.fault)));
        }
        events
    }
}

fn failed(request: Cursor, fault: &FarFault) -> Event {
    let answer = FarAnswer::Failed(fault.clone());
    Event::Far(FarEvent::Answered { request, answer, warnings: Vec::new() })
}
