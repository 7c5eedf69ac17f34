//! Finishes or calls off a merge whose command was killed.

use std::fs;

use fleet_model::{Event, Landing, MergeStage, Task, revision_before};

use crate::error::{IoContext, Result};
use crate::git::{Advance, Repo};
use crate::home::SpareDir;
use crate::ops::context::Context;
use crate::ops::worktree;
use crate::system::lock::{self, Lock};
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
    if task.is_in_batch() && lock::is_held(&cx.ledger.dir.batch_lock(&task.spec.repo))? {
        return Ok(None);
    }
    recover_merge(cx, task, &lock).map(Some)
}

/// Takes the lock of the repository's merge queue, for a merge of `tasks`, and ends any merges that its last
/// holder left. A new merge has to know of each that landed, since it must pass that task's checks.
///
/// The lock's file lists its holder's tasks.
pub fn lock_merge_queue(cx: &Context, tasks: &[Task], waiting: String) -> Result<Lock> {
    let path = cx.ledger.dir.merge_lock(&cx.repo_paths()?);
    let queue_lock = cx.caller.lock_with_notice(&path, waiting)?;
    let listed = fs::read_to_string(&path).at("read", &path)?;
    let earlier = listed.lines().filter_map(|id| cx.ledger.try_task(id.parse().ok()?).ok()?);
    let mut unfinished: Vec<_> = earlier.filter(Task::is_merging).collect();
    unfinished.sort_by_key(|task| Some(task.merging.landing.as_ref()?.batch.as_ref()?.position));
    for task in unfinished {
        let waiting = format!("{}: waiting for its merge to end", task.name());
        let lock = cx.caller.lock_with_notice(&cx.ledger.task_dir(&task).verify_lock(), waiting)?;
        recover_merge(cx, &task, &lock)?;
    }
    let ids: String = tasks.iter().map(|task| format!("{}\n", task.id)).collect();
    fs::write(&path, ids).at("write", &path)?;
    Ok(queue_lock)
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
    // The process that moves the target for a batch outlives the merge, and holds this lock.
    let batch_lock = cx.ledger.dir.batch_lock(&task.spec.repo);
    let _moved = task.is_in_batch().then(|| Lock::acquire(&batch_lock)).transpose()?;
    let (from, to) = match &landing.batch {
        Some(batch) => (batch.from.to_string(), &batch.to),
        None => (revision_before(commit, landing.onto.as_ref()), commit),
    };
    // The user may have rewritten the target since, so its reflog counts too.
    let has_moved = repo.has_been_at(into, to)?;
    // The process may have died while it was updating a checkout of the target.
    if let Some(from) = repo.resolve(&from)? {
        let advance = Advance { branch: into.clone(), from, to: to.clone() };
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
        && files::is_present(&worktree::scratch_link(cx, task))
        && let Some(_lock) = Lock::try_acquire(&dir.verify_lock())?
    {
        processes::end_owned_by(&dir.checks());
        discard_scratch(cx, task)?;
    }
    Ok(())
}

/// Deletes the task's scratch worktree, if it has one, with all that was kept for it.
pub fn discard_scratch(cx: &Context, task: &Task) -> Result<()> {
    let link = worktree::scratch_link(cx, task);
    let Ok(dir) = fs::read_link(&link) else {
        // Under ledger format 1, the scratch worktree was at the link's path.
        return match link.exists() {
            true => worktree::discard_worktree(cx, &task.spec.repo, &link),
            false => Ok(()),
        };
    };
    worktree::discard_worktree(cx, &task.spec.repo, &dir)?;
    files::remove_tree(&SpareDir::of(&dir).0)?;
    files::remove_tree(&link)
}
