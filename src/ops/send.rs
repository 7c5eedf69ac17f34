//! Queues a follow-up. The host delivers it.

use super::resume::why_unreachable;
use super::{Fleet, Resumed, View};
use crate::briefs;
use crate::error::{Context, Result};
use crate::system::files;
use fleet_model::{Event, MessageId, Task};

impl Fleet {
    /// Resumes a task whose worker has ended.
    pub fn send(&self, task: &Task, text: &str) -> Result<(View, Option<Resumed>)> {
        // With the lock, nobody else can take the message's number.
        let (task, lock) = self.lock_task(task.id)?;
        if let Some(reason) = why_unreachable(&task) {
            return Ok((self.refuse(task, reason)?, None));
        } else if self.is_in_live_goal(&task)? {
            return Ok((
                self.refuse(task, "it is a seat of the goal; use `fleet goal say --to SEAT`")?,
                None,
            ));
        }
        let message = task.messages.next;
        self.write_message(&task, message, &briefs::followup(text))?;
        let task = self.ledger.record(task.id, Event::MessageQueued(message))?;
        let retry = format!(
            "the message is queued; once this is mended, run `fleet resume {}`",
            task.name()
        );
        let (task, resumed) =
            self.ensure_worker(task, false, &lock).map_err(|error| error.hint(retry))?;
        Ok((self.view(task)?, resumed))
    }

    pub(super) fn write_message(&self, task: &Task, message: MessageId, text: &str) -> Result<()> {
        files::write_durably(&self.task_dir(task).message(message), text)?;
        // The message refers to the brief, which a running `verify` has set aside. Its result is void now.
        self.put_back(task)?;
        let folder = task.spec.folder();
        std::fs::create_dir_all(&folder).at("create", &folder)?;
        files::replace(&folder.join(message.file_name()), text)
    }
}
