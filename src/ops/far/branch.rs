//! Keeps a far worktree in step with commits that the user makes on the task's branch here.

use fleet_model::{CommitId, FarRequest, Task};

use super::request::ask_or_refusal;
use crate::error::Result;
use crate::git::Repo;
use crate::ops::context::Context;

/// The commit that the far worktree was last known to be at.
pub fn far_head(cx: &Context, task: &Task) -> Result<Option<CommitId>> {
    Ok(cx.ledger.mirrored(task.id)?.position.head)
}

/// Has an idle worktree follow its branch, if that is ahead of it. Returns the updated task, and the reason if the
/// worktree stays behind.
pub fn send_users_commits(cx: &Context, task: Task) -> Result<(Task, Option<String>)> {
    if task.far.copy.is_none() || !task.spec.has_branch() || !task.is_at_rest() {
        return Ok((task, None));
    }
    let repo = Repo::new(&task.spec.repo, cx.env());
    match far_head(cx, &task)?.zip(repo.resolve(&task.spec.branch.reference())?) {
        Some((head, tip)) if head != tip && repo.is_ancestor(&head, &tip)? => {
            ask_or_refusal(cx, &task, FarRequest::TakeCommits(tip))
        }
        _ => Ok((task, None)),
    }
}
