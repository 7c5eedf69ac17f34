//! Queues a follow-up. The host delivers it.

use fleet_model::{Event, MessageId, Task};

use super::resume::{Resumed, ensure_worker, why_unreachable};
use crate::briefs;
use crate::error::{IoContext, Result};
use crate::ledger::Ledger;
use crate::ops::context::{Context, View, refuse, view_of};
use crate::ops::recovery::lock_task;
use crate::ops::{lookup, worktree};
use crate::system::files;

/// Resumes a task whose worker has ended.
pub fn send(cx: &Context, task: &Task, text: &str) -> Result<(View, Option<Resumed>)> {
    // With the lock, nobody else can take the message's number.
    let (task, lock) = lock_task(cx, task.id)?;
    if let Some(reason) = why_unreachable(&task) {
        return Ok((refuse(cx, task, reason)?, None));
    } else if lookup::is_in_live_goal(&cx.ledger, &task)? {
        return Ok((
            refuse(cx, task, "it is a seat of the goal; use `fleet goal say --to SEAT`")?,
            None,
        ));
    }
    let message = task.messages.next;
    write_message(&cx.ledger, &task, message, &briefs::followup(text))?;
    let task = cx.ledger.record(task.id, Event::MessageQueued(message))?;
    let retry =
        format!("the message is queued; once this is mended, run `fleet resume {}`", task.name());
    let (task, resumed) =
        ensure_worker(cx, task, false, &lock).map_err(|error| error.hint(retry))?;
    Ok((view_of(cx, task)?, resumed))
}

pub fn write_message(ledger: &Ledger, task: &Task, message: MessageId, text: &str) -> Result<()> {
    files::write_durably(&ledger.task_dir(task).message(message), text)?;
    // The message refers to the brief, which a running `verify` has set aside. Its result is void now.
    worktree::put_back(ledger, task)?;
    let folder = task.spec.folder();
    std::fs::create_dir_all(&folder).at("create", &folder)?;
    files::replace(&folder.join(message.file_name()), text)
}
