//! Queues a follow-up for a worker. The worker's host delivers the message when the agent is ready.

use fleet_model::{Event, FarEvent, FarRequest, MessageId, Repair, Task};

use super::Restart;
use super::resume::{Resumed, ensure_worker, why_unreachable};
use crate::briefs;
use crate::error::{IoContext, Result};
use crate::ledger::Ledger;
use crate::ops::context::{Context, View, refuse, view_of};
use crate::ops::recovery::lock_task;
use crate::ops::{far, lookup, worktree};
use crate::system::files;

/// Queues `text` as a follow-up, and starts a new worker if the task's worker has ended. Returns
/// the task's view, and how the new worker started if there is one.
pub fn send(cx: &Context, task: &Task, text: &str) -> Result<(View, Option<Resumed>)> {
    // The lock keeps another process from giving its message the same number.
    let (task, lock) = lock_task(cx, task.id)?;
    if let Some(reason) = why_unreachable(&task) {
        return Ok((refuse(cx, task, reason)?, None));
    }
    if lookup::is_in_live_goal(&cx.ledger, &task)? {
        let reason = "it is a seat of the goal; use `fleet goal say --to SEAT`";
        return Ok((refuse(cx, task, reason)?, None));
    }
    // If this fails, the message is queued all the same, and `verify` says what the worktree lacks.
    let _ = task.is_reachable().then(|| far::send_users_commits(cx, task.clone()));
    let queued = message_event(&cx.ledger, &task, briefs::followup(text), None)?;
    let task = cx.ledger.record(task.id, queued)?;
    let hint =
        format!("the message is queued; once this is mended, run `fleet resume {}`", task.name());
    let (task, resumed) = ensure_worker(cx, task, Restart::KeepConversation, &lock)
        .map_err(|error| error.hint(hint))?;
    Ok((view_of(cx, task)?, resumed))
}

/// Makes a message ready, and returns the event that queues it, as a follow-up or as a repair. The caller holds the
/// task's operation lock until it has recorded that event.
pub fn message_event(
    ledger: &Ledger,
    task: &Task,
    text: String,
    repair: Option<Repair>,
) -> Result<Event> {
    if task.is_far() {
        return Ok(Event::Far(FarEvent::Requested(FarRequest::Deliver { text, repair })));
    }
    let message = task.messages.next;
    write_message(ledger, task, message, &text)?;
    Ok(repair.map_or(Event::MessageQueued(message), |repair| Event::SentBack { repair, message }))
}

/// Writes a message twice: to the task's folder as the lasting copy, and to the folder where the
/// agent runs, for the agent to read. The message is not queued.
pub fn write_message(ledger: &Ledger, task: &Task, message: MessageId, text: &str) -> Result<()> {
    files::write_durably(&ledger.task_dir(task).message(message), text)?;
    // The message refers to the brief, which a running `verify` may have set aside. Putting the
    // files back does no harm, because a new message makes `verify` discard its result.
    worktree::put_back(ledger, task)?;
    let folder = task.spec.folder();
    std::fs::create_dir_all(&folder).at("create", &folder)?;
    files::replace(&folder.join(message.file_name()), text)
}
