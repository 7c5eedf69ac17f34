//! Ends a sync: one that has moved its branch, one whose command was killed, or one whose conflict
//! a worker has resolved.

use fleet_model::{CommitId, Event, Rewrites, SyncAttempt, Task, add_new};

use super::merge::recover_checkouts;
use crate::error::Result;
use crate::git::{Advance, Checkout, Range, Replay, Repo};
use crate::ops::context::Context;
use crate::system::lock::Lock;

/// As [`finish_sync`], unless the task has no sync or another process holds its verify lock.
pub(super) fn finish_sync_if_free(cx: &Context, task: &Task) -> Result<Option<Task>> {
    if task.merging.sync.is_none() || task.retirement().is_some() {
        return Ok(None);
    }
    let lock = Lock::try_acquire(&cx.ledger.task_dir(task).verify_lock())?;
    lock.map(|lock| finish_sync(cx, task, &lock)).transpose()
}

/// Records how the task's sync has ended, and returns the updated task. A sync stays open for as
/// long as its conflict does. `_held` is the task's verify lock, which a live sync holds.
pub fn finish_sync(cx: &Context, task: &Task, _held: &Lock) -> Result<Task> {
    let task = cx.ledger.task(task.id)?;
    let Some(sync) = task.merging.sync.clone().filter(|_| task.retirement().is_none()) else {
        return Ok(task);
    };
    match &sync.to {
        Some(to) => finish_move(cx, &task, &sync, to),
        None if task.why_not_idle().is_some() || !task.spec.worktree.exists() => Ok(task),
        None => finish_after_conflict(cx, task, sync),
    }
}

/// Ends a sync that was to move the branch to `to`, by whether the branch did move.
fn finish_move(cx: &Context, task: &Task, sync: &SyncAttempt, to: &CommitId) -> Result<Task> {
    let repo = Repo::new(&task.spec.repo, cx.env());
    let branch = &task.spec.branch;
    // Under a rebase onto an older commit, the branch has `to` in its history before it moves.
    let has_moved = match repo.resolve(&branch.reference())? {
        Some(now) if now == *to => true,
        Some(now) => repo.is_ancestor(to, &now)? && now != sync.from,
        None => false,
    };
    let advance = Advance { branch: branch.clone(), from: sync.from.clone(), to: to.clone() };
    recover_checkouts(cx, task, &advance, has_moved)?;
    if !has_moved {
        return cx.ledger.record(task.id, Event::SyncCalledOff);
    }
    let rewrites = match sync.originals {
        Some(_) => Rewrites {
            replaced: repo.commits_in(Range { excluded: to, head: &sync.from })?,
            made: repo.commits_in(Range { excluded: &sync.tip, head: to })?,
        },
        None => Rewrites::default(),
    };
    cx.ledger.record(task.id, Event::Synced(rewrites))
}

/// Ends a sync whose conflict went to the worker, once the merge is committed or aborted. If the
/// sync is a rebase, the task's commits are now put on the target, which changes no file.
fn finish_after_conflict(cx: &Context, task: Task, sync: SyncAttempt) -> Result<Task> {
    let repo = Repo::new(&task.spec.repo, cx.env());
    let checkout = Checkout::new(&task.spec.worktree, cx.env());
    let found = checkout.inspect()?;
    let is_on_branch = found.branch.as_ref() == Some(&task.spec.branch);
    let Some(head) = found.head.filter(|_| is_on_branch && found.operation.is_none()) else {
        return Ok(task);
    };
    // If the target was reset, the branch had its tip even before the merge.
    let is_merged = head != sync.from && repo.is_ancestor(&sync.tip, &head)?;
    if !is_merged {
        return cx.ledger.record(task.id, Event::SyncCalledOff);
    }
    // A worker that has rewritten the branch by itself has left nothing to rebase.
    let mut originals = match sync.originals {
        Some(originals) if repo.is_ancestor(&sync.from, &head)? => originals,
        _ => return cx.ledger.record(task.id, Event::Synced(Rewrites::default())),
    };
    let since = repo.plain_commits(&head, &[sync.from.clone(), sync.tip.clone()])?;
    // Copying a commit that the worker took from elsewhere would make it the task's own.
    let made_here = repo.made_in(&task)?;
    if !made_here.is_empty() && !since.iter().all(|commit| made_here.contains(commit)) {
        return cx.ledger.record(task.id, Event::Synced(Rewrites::default()));
    }
    add_new(&mut originals, since);
    let replay = Replay { originals: &originals, onto: &sync.tip, result: &head, trailer: None };
    let to = repo.replay(&replay, &checkout)?;
    let rebase = SyncAttempt {
        from: head.clone(),
        tip: sync.tip,
        to: Some(to.clone()),
        originals: Some(originals),
    };
    cx.ledger.record(task.id, Event::Syncing(rebase.clone()))?;
    let moved =
        Advance { branch: task.spec.branch.clone(), from: head, to: to.clone() }.move_branch(&repo);
    let task = finish_move(cx, &task, &rebase, &to)?;
    moved.map(|()| task)
}
