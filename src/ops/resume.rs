//! Starts a new worker for a task whose last one has ended.

use super::{Fleet, View};
use crate::error::Result;
use crate::system::lock::Lock;
use crate::system::processes;
use crate::{agents, briefs};
use fleet_model::{Event, State, Task, WorkerExit};

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Resumed {
    /// With its own conversation.
    Conversation,
    /// From the brief.
    Afresh,
}

impl Fleet {
    /// Does nothing to a task that has a worker, so two at once start one.
    pub fn resume(&self, task: &Task, afresh: bool) -> Result<(View, Option<Resumed>)> {
        let (task, lock) = self.lock_task(task.id)?;
        if let Some(reason) = why_unreachable(&task) {
            return Ok((self.refuse(task, reason)?, None));
        }
        // Someone who knows better than the recorded reset can have it try at once.
        if task.live_worker().is_some() && task.state() == State::Limited {
            return Ok((
                self.view(self.queue_restart_note(&task, false)?)?,
                Some(Resumed::Conversation),
            ));
        }
        if task.live_worker().is_none() && task.session.turn.is_none() {
            self.warn_of_new_setup(&task);
        }
        let (task, resumed) = self.ensure_worker(task, afresh, &lock)?;
        Ok((self.view(task)?, resumed))
    }

    pub(super) fn ensure_worker(
        &self,
        mut task: Task,
        afresh: bool,
        lock: &Lock,
    ) -> Result<(Task, Option<Resumed>)> {
        if task.live_worker().is_some() {
            return Ok((task, None));
        }
        processes::end_owned_by(&self.task_dir(&task).workers());
        task = self.look_for_receipt(task)?;
        let conversation =
            task.session.conversation.clone().filter(|it| !afresh && it.record.exists());
        if task.needs_restart_note(conversation.is_some()) {
            task = self.queue_restart_note(&task, conversation.is_none())?;
        }
        let resumed = if conversation.is_some() { Resumed::Conversation } else { Resumed::Afresh };
        match self
            .open_pane(&task, lock)
            .and_then(|sender| self.start_host(&task, sender, conversation))
        {
            Ok(task) => Ok((task, Some(resumed))),
            Err(error) => {
                self.call_off_launch(&task, WorkerExit::Failed(error.to_string())).and(Err(error))
            }
        }
    }

    /// The last host may have died between typing a line and recording its receipt.
    pub(super) fn look_for_receipt(&self, task: Task) -> Result<Task> {
        match (task.messages.offered, &task.session.conversation) {
            (Some(message), Some(conversation))
                if agents::has_receipt(
                    &task.spec.agent.kind,
                    conversation,
                    &briefs::line(message),
                ) =>
            {
                self.ledger.record(task.id, Event::ReceiptFound(message))
            }
            _ => Ok(task),
        }
    }

    pub(super) fn queue_restart_note(&self, task: &Task, afresh: bool) -> Result<Task> {
        let message = task.messages.next;
        self.write_message(task, message, &briefs::restart(task, afresh))?;
        self.ledger.record(task.id, Event::RestartQueued(message))
    }
}

pub(super) fn why_unreachable(task: &Task) -> Option<&'static str> {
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
