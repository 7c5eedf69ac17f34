//! Starts a new worker for a task whose last one has ended.

use super::{Fleet, View};
use crate::error::Result;
use crate::model::{Event, Exit, Task};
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

impl Fleet {
    /// Does nothing to a task that has a worker, so two at once start one.
    pub fn resume(&self, task: &Task, afresh: bool) -> Result<(View, Option<Resumed>)> {
        let (task, lock) = self.take(task.id)?;
        if let Some(reason) = why_unreachable(&task) {
            return Ok((self.refuse(task, reason)?, None));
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
        processes::end_owned_by(&self.dir(&task).workers());
        let conversation = task.conversation.clone().filter(|it| it.record.exists());
        // The last host may have died between typing a line and recording its receipt.
        if let (Some(message), Some(conversation)) = (task.offered, &conversation)
            && agents::has_receipt(&task.spec.agent.kind, conversation, &briefs::line(message))
        {
            task = self.ledger.record(task.id, Event::ReceiptFound(message))?;
        }
        let conversation = conversation.filter(|_| !afresh);
        if task.needs_restart_note(conversation.is_some()) {
            let message = task.next_message;
            self.write_message(&task, message, &briefs::restart(&task, conversation.is_none()))?;
            task = self.ledger.record(task.id, Event::RestartQueued(message))?;
        }
        let resumed = if conversation.is_some() { Resumed::Conversation } else { Resumed::Afresh };
        match self.open_pane(&task, lock).and_then(|sender| self.start(&task, sender, conversation))
        {
            Ok(task) => Ok((task, Some(resumed))),
            Err(error) => {
                self.call_off_launch(&task, Exit::Failed(error.to_string())).and(Err(error))
            }
        }
    }
}

pub(super) fn why_unreachable(task: &Task) -> Option<&'static str> {
    match task.retirement() {
        Some(_) => {
            Some("it is retired; to build on its work, spawn a task with --base and its branch")
        }
        None => (!task.spec.worktree.exists())
            .then_some("its worktree is gone; `fleet retire --abandon` clears it away"),
    }
}
