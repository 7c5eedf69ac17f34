//! Finds a repository's tasks again after its folder has been moved or renamed.

use super::Context;
use crate::error::Result;
use crate::git::Repo;

/// The ledger knows a repository by its path. A task's worktree, which stays where it is, tells
/// which old path was this repository's.
pub(super) fn adopt_moved_tasks(cx: &Context, repo: &Repo) -> Result<()> {
    for old in cx.ledger.repositories()?.into_iter().filter(|old| *old != repo.git_dir) {
        let Some(task) = cx.ledger.task_with_worktree(&old)? else { continue };
        let worktree = &task.spec.worktree;
        // A copy of a repository also has a record of the worktree, but then the original is still there.
        if !old.exists() && !repo.is_named_by(worktree) && repo.admin_dir(worktree).is_some() {
            repo.repair_worktrees()?;
        }
        if repo.is_named_by(worktree) {
            cx.ledger.move_repository(&old, &cx.repo_paths()?)?;
            cx.caller
                .say(format!("The tasks of {} have moved with it.", task.spec.repo.root.display()));
        }
    }
    Ok(())
}
