//! Queues a follow-up. The host delivers it.

use super::{Fleet, View};
use crate::briefs;
use crate::error::Result;
use crate::model::{Event, MessageId, Task};
use crate::system::files;

impl Fleet {
    pub fn send(&self, task: &Task, text: &str) -> Result<View> {
        let (task, _lock) = self.take(task.id)?;
        if task.live_worker().is_none() {
            let reason = format!("it is {}, and has no worker", task.state());
            return self.refuse(task, reason);
        }
        self.view(self.enqueue(&task, &briefs::followup(text), false)?)
    }

    /// The caller holds the task's lock, so nobody else can take the number.
    pub(super) fn enqueue(&self, task: &Task, text: &str, ahead: bool) -> Result<Task> {
        let message = task.next_message;
        self.write_message(task, message, text)?;
        self.ledger.record(task.id, Event::MessageQueued { message, ahead })
    }

    pub(super) fn write_message(&self, task: &Task, message: MessageId, text: &str) -> Result<()> {
        files::write_durably(&self.dir(task).message(message), text)?;
        files::replace(&task.spec.worktree.join(message.file_name()), text)
    }
}
