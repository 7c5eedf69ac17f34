//! Retires a task that works in one of the user's own worktrees, which stays as it is.

use fleet_model::{Event, MessageId, Retirement, Task};

use crate::error::Result;
use crate::ops::context::{Context, View};
use crate::ops::recovery::RetireMode;
use crate::system::files;

/// Takes fleet's message files out of the worktree, and records the task as retired. The task's folder
/// has copies of them.
pub(super) fn release_worktree(
    cx: &Context,
    View { task, head, .. }: &View,
    mode: RetireMode,
) -> Result<Task> {
    for file in files::children(&task.spec.folder()) {
        if file.file_name().is_some_and(|name| MessageId::is_message_file(name.as_ref())) {
            files::remove_tree(&file)?;
        }
    }
    files::remove_tree(&cx.ledger.task_dir(task).workers())?;
    files::remove_tree(&cx.ledger.task_dir(task).scratch())?;
    let retirement = Retirement {
        head: head.clone(),
        keep: Vec::new(),
        rescue_refs: Vec::new(),
        abandoned: mode == RetireMode::Abandon,
    };
    cx.ledger.update(task.id, |_| Ok(vec![Event::Retiring(retirement), Event::Retired]))
}
