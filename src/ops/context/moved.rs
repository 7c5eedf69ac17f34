//! Finds a repository's tasks again after its folder has been moved or renamed.

use super::Context;
use crate::error::Result;
use crate::git::Repo;

/// Points the tasks that the ledger has under an old path of `repo` at its present path.
///
/// The ledger identifies a repository by the path of its git directory. A task's worktree does not
/// move with the repository, so the link between the worktree and `repo` shows which old path was
/// this repository's.
pub(super) fn adopt_moved_tasks(cx: &Context, repo: &Repo) -> Result<()> {
    for old_git_dir in
        cx.ledger.repositories()?.into_iter().filter(|old_git_dir| *old_git_dir != repo.git_dir)
    {
        let Some(task) = cx.ledger.task_with_worktree(&old_git_dir)? else { continue };
        let worktree = &task.spec.worktree;
        // A copy of a repository also lists the worktree, and must not take the worktree from the
        // original. So the link is repaired only if the old path is gone.
        if !old_git_dir.exists()
            && !repo.owns_worktree(worktree)
            && repo.admin_dir(worktree).is_some()
        {
            repo.repair_worktrees()?;
        }
        if repo.owns_worktree(worktree) {
            cx.ledger.move_repository(&old_git_dir, &cx.repo_paths()?)?;
            let old_root = task.spec.repo.root.display();
            cx.caller.say(format!("The tasks of {old_root} have moved with it."));
        }
    }
    Ok(())
}
