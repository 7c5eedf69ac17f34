//! The steps of retiring that come after the point of no return.

use fleet_model::{Event, Retirement, Task};

use crate::error::Result;
use crate::git::Repo;
use crate::home;
use crate::ledger::Ledger;
use crate::ops::context::Context;
use crate::ops::worktree;
use crate::system::files;

/// Safe to repeat.
pub fn finish_retiring(cx: &Context, task: &Task, plan: &Retirement) -> Result<Task> {
    let (spec, repo) = (&task.spec, Repo::new(&task.spec.repo, cx.env()));
    let (departing, archive) =
        (home::retiring_path(&spec.worktree, task.id), worktree::archive_of(&cx.ledger, task));
    for path in &plan.keep {
        let path = path.components().as_path();
        if departing.join(path).symlink_metadata().is_ok() {
            files::move_path(&departing.join(path), &archive.join(path))?;
        }
    }
    let modules = repo.admin_dir(&spec.worktree).map(|admin| admin.join("modules"));
    if let Some(modules) = modules.filter(|dir| plan.abandoned && dir.exists()) {
        files::move_path(&modules, &archive.join(".git-submodules/modules"))?;
    }
    files::remove_tree(&departing)?;
    worktree::discard_checkout(cx, &spec.repo, &spec.worktree)?;
    files::remove_tree(&cx.ledger.task_dir(task).workers())?;
    files::remove_tree(&cx.ledger.task_dir(task).scratch())?;
    cx.ledger.record(task.id, Event::Retired)
}

/// Retires a task that has nothing in any repository.
pub fn mark_retired(ledger: &Ledger, task: &Task, abandoned: bool) -> Result<Task> {
    let nothing = Retirement { head: None, keep: Vec::new(), rescue_refs: Vec::new(), abandoned };
    files::remove_tree(&ledger.task_dir(task).workers())?;
    files::remove_tree(&ledger.task_dir(task).scratch())?;
    ledger.update(task.id, |_| Ok(vec![Event::Retiring(nothing), Event::Retired]))
}
