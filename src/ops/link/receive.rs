//! Acts on what the link's threads report. A message from the far side reaches only the tasks that have been opened
//! on the same connection.

use fleet_model::{Event, FarEvent, FarFault, TaskId};

use super::Link;
use super::mirror::mirror;
use super::session::{Report, Site, Stage};
use crate::error::{Error, Result};
use crate::machines::Signal;
use crate::machines::kubernetes::PodOwner;
use crate::machines::protocol::ToHome;
use crate::machines::wire::Frame;
use crate::ops::far;

impl Link<'_> {
    pub(super) fn handle(&mut self, report: Report) -> Result<()> {
        match report {
            Report::Signal(site, number, signal) => {
                let is_current =
                    |stage: &Stage| matches!(stage, Stage::Connecting(_) | Stage::Open(_));
                match self.sessions.get(&site) {
                    Some(it) if it.number == number && is_current(&it.stage) => {
                        self.handle_signal(&site, signal)
                    }
                    _ => Ok(()),
                }
            }
            Report::NotSent { task, request, error } => match self.tasks.get(&task) {
                Some(task) => self.record_failure(task, request, error.into()),
                None => Ok(()),
            },
            Report::Deleted(owner) => {
                self.due.insert(owner.task);
                self.sessions.remove(&Site::Pod(owner));
                Ok(())
            }
            Report::Pods(owners) => {
                owners.into_iter().try_for_each(|owner| self.delete_if_left(owner))
            }
        }
    }

    /// Deletes a pod that its task has let go of. A pod that the ledger knows nothing of may hold work, and stays.
    fn delete_if_left(&mut self, owner: PodOwner) -> Result<()> {
        let task = self.cx.ledger.try_task(owner.task).unwrap_or(None);
        if task
            .is_some_and(|task| PodOwner::of(&task).as_ref() == Some(&owner) && !task.wants_copy())
        {
            let session = self.sessions.entry(Site::Pod(owner.clone())).or_default();
            self.connector.delete_pod(owner, session);
        }
        Ok(())
    }

    fn handle_signal(&mut self, site: &Site, signal: Signal) -> Result<()> {
        match signal {
            Signal::Opened => {
                self.due.extend(self.tasks_at(site).map(|task| task.id).collect::<Vec<_>>());
                if let Some(session) = self.sessions.get_mut(site)
                    && let Stage::Connecting(connection) = std::mem::take(&mut session.stage)
                {
                    session.stage = Stage::Open(connection);
                    (session.obstacle, session.down_since) = (None, None);
                }
                Ok(())
            }
            Signal::Received(frame) => self.receive(site, frame),
            Signal::Closed(obstacle) => self.handle_close(site, obstacle),
        }
    }

    fn receive(
        &mut self,
        site: &Site,
        Frame { message, pack, files }: Frame<ToHome>,
    ) -> Result<()> {
        let id = match &message {
            ToHome::Update(update) => update.task,
            ToHome::Unknown(task)
            | ToHome::NotPlaced { task, .. }
            | ToHome::NotAnswered { task, .. }
            | ToHome::Lacks { task, .. } => *task,
            ToHome::Reply { .. } => TaskId::default(),
        };
        if let ToHome::Reply { id, reply } = message {
            return self.receive_reply(site, &id, reply.map_err(Error::from), pack);
        }
        let Some(session) = self.sessions.get_mut(site) else { return Ok(()) };
        let Some(task) = self.tasks.get(&id).filter(|_| session.tasks.contains_key(&id)) else {
            return Ok(());
        };
        self.due.insert(id);
        match message {
            ToHome::Update(update) => {
                let mirrored = mirror(self.cx, task, *update, pack, files);
                match (mirrored, session.tasks.get_mut(&id)) {
                    (Ok(task), Some(progress)) if task.far.copy.is_some() => {
                        (progress.is_open, session.loss) = (true, None);
                    }
                    (Ok(_), _) => drop(session.tasks.remove(&id)),
                    (Err(error), progress) => {
                        progress.into_iter().for_each(|progress| progress.is_open = false);
                        return self.refuse_update(id, error);
                    }
                }
            }
            ToHome::Unknown(_) if task.far.copy.is_some() => {
                session.tasks.remove(&id);
                let why =
                    session.loss.take().unwrap_or(format!("{} no longer has it", self.machine));
                self.cx.ledger.update(id, |task| Ok(far::events_for_loss(task, why)))?;
            }
            ToHome::NotPlaced { mut fault, .. } if task.far.copy.is_none() => {
                fault.message = format!("on {}: {}", self.machine, fault.message);
                return self.record_failure(task, None, fault);
            }
            ToHome::NotAnswered { request, mut fault, .. }
                if task.far.request(request).is_some() =>
            {
                fault.message = format!("on {}: {}", self.machine, fault.message);
                return self.record_failure(task, Some(request), fault);
            }
            ToHome::Lacks { request, haves, .. } => {
                let is_expected = match request {
                    Some(request) => task.far.request(request).is_some(),
                    None => task.far.copy.is_none(),
                };
                if let Some(sender) = session.sender().filter(|_| is_expected) {
                    self.connector.send(task, request, Some(haves), sender);
                }
            }
            ToHome::Unknown(_)
            | ToHome::NotPlaced { .. }
            | ToHome::NotAnswered { .. }
            | ToHome::Reply { .. } => {}
        }
        Ok(())
    }

    /// Holds one task back, and leaves the others on the connection alone. Its updates are asked for again by the
    /// next connection, or for the next request.
    fn refuse_update(&mut self, id: TaskId, error: Error) -> Result<()> {
        let message =
            format!("what {} has sent cannot be taken in: {}", self.machine, error.message);
        tracing::warn!("{message}");
        let task = self.cx.ledger.record(id, Event::Far(FarEvent::Unreachable(message.clone())))?;
        let fault: FarFault = Error { message, ..error }.into();
        for request in task.far.pending.iter().filter(|request| !request.is_durable()) {
            self.record_failure(&task, Some(request.id), fault.clone())?;
        }
        if let Some(progress) =
            self.sessions.get_mut(&Site::of(&task)).and_then(|it| it.tasks.get_mut(&id))
        {
            progress.refused_at = Some(self.cx.ledger.cursor()?);
        }
        Ok(())
    }
}
