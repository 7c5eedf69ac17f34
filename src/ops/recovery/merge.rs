//! Finishes or calls off a merge whose command was killed.

use fleet_model::{Event, Landing, MergeStage, Task, revision_before};

use crate::error::Result;
use crate::git::{Advance, Repo};
use crate::home;
use crate::ops::context::Context;
use crate::ops::worktree;
use crate::system::lock::Lock;
use crate::system::{files, processes};

/// Recovers the task's merge if the merging process has died, and returns the updated task. `None`
/// if the task is not being merged, or if the merging process still holds the verify lock.
pub(super) fn recover_merge_if_dead(cx: &Context, task: &Task) -> Result<Option<Task>> {
    if !task.is_merging() {
        return Ok(None);
    }
    let Some(lock) = Lock::try_acquire(&cx.ledger.task_dir(task).verify_lock())? else {
        return Ok(None);
    };
    recover_merge(cx, task, &lock).map(Some)
}

/// Ends a merge that the ledger shows as under way. The merge is recorded as done if the target had
/// already moved to the tested commit, and as called off otherwise.
///
/// `_held` is the task's verify lock. A live merge holds that lock, so the merging process is dead.
pub fn recover_merge(cx: &Context, task: &Task, _held: &Lock) -> Result<Task> {
    let task = cx.ledger.task(task.id)?;
    let Some(landing) = task.merging.landing.as_ref().filter(|it| it.is_under_way()) else {
        return Ok(task);
    };
    processes::end_owned_by(&cx.ledger.task_dir(&task).checks());
    discard_scratch(cx, &task)?;
    let MergeStage::MergeTested(commit) = &landing.stage else {
        return cx.ledger.record(task.id, Event::MergeCalledOff);
    };
    let repo = Repo::new(&task.spec.repo, cx.env());
    let into = &landing.into;
    // The user may have rewritten the target since, so its reflog counts too.
    let has_moved = repo.has_been_at(into, commit)?;
    // The process may have died while it was updating a checkout of the target.
    if let Some(from) = repo.resolve(&revision_before(commit, landing.onto.as_ref()))? {
        let advance = Advance { branch: into.clone(), from, to: commit.clone() };
        recover_checkouts(cx, &task, &advance, has_moved)?;
    }
    if !has_moved {
        return cx.ledger.record(task.id, Event::MergeCalledOff);
    }
    let merged = Landing { stage: MergeStage::Merged(commit.clone()), ..landing.clone() };
    cx.ledger.record(task.id, Event::Landing(merged))
}

/// Finishes or undoes the update of whichever checkout a killed `advance` was writing to.
pub(super) fn recover_checkouts(
    cx: &Context,
    task: &Task,
    advance: &Advance,
    has_moved: bool,
) -> Result<()> {
    let repo = Repo::new(&task.spec.repo, cx.env());
    let main = repo.main_checkout(Some(task.spec.repo.root.clone()))?;
    for checkout in repo.linked_checkouts().into_iter().chain([main]) {
        let keep_in = worktree::new_replaced_files_dir(&cx.ledger, task)?;
        advance.recover(&checkout, has_moved, &keep_in)?;
    }
    Ok(())
}

/// Deletes the scratch worktree of a verification that was killed.
pub(super) fn discard_scratch_if_left(cx: &Context, task: &Task) -> Result<()> {
    let dir = cx.ledger.task_dir(task);
    if !task.is_merging()
        && task.spec.has_branch()
        && home::scratch_checkout(&task.spec.worktree, task.id).exists()
        && let Some(_lock) = Lock::try_acquire(&dir.verify_lock())?
    {
        processes::end_owned_by(&dir.checks());
        discard_scratch(cx, task)?;
    }
    Ok(())
}

/// Deletes the task's scratch worktree, and the files that were made to point the environment at it.
pub fn discard_scratch(cx: &Context, task: &Task) -> Result<()> {
    let dir = home::scratch_checkout(&task.spec.worktree, task.id);
    files::remove_tree(&home::relocation_store(&cx.ledger.task_dir(task).scratch(), &dir))?;
    worktree::discard_worktree(cx, &task.spec.repo, &dir)
}
