//! Removes a task's worktree. The task's branch stays, and ignored files that cannot be made again
//! go to the task's archive.
//!
//! Renaming the worktree is the point of no return. If a retire is killed before the rename, the
//! next command calls it off. If it is killed afterwards, the next command finishes it.

use std::fs;

use fleet_model::{Event, Phase, Retirement, Task};
use fleet_process::Environment;

use super::far::retire_far;
use super::guard::{Clearance, retire_clearance};
use super::release::release_worktree;
use super::rescue::rescue;
use crate::error::{Code, IoContext, Result};
use crate::git::{Checkout, Repo};
use crate::home;
use crate::ledger::{Retired, Unreadable};
use crate::ops::context::{Context, View, refuse, refuse_workers, view_of};
use crate::ops::recovery::{self, RetireMode, lock_task};
use crate::ops::worker;
use crate::ops::worker::EndWorker;
use crate::ops::worktree::{self, Disposable};
use crate::system::{files, processes};

/// Ends the task's worker and removes its worktree, or refuses if that could lose work. The work
/// of an abandoned task is saved under rescue refs instead of causing a refusal.
///
/// An error from git, the file system or the pane becomes this task's refusal, so that a command
/// that retires several tasks goes on to the others.
pub fn retire(cx: &Context, task: &Task, mode: RetireMode) -> Result<View> {
    if task.spec.is_headless() {
        return retire_headless(cx, task, mode);
    }
    let disposable = Disposable::new(&cx.config()?.disposable)?;
    match try_retire(cx, task, mode, &disposable) {
        Err(error)
            if matches!(
                error.code,
                Code::Git | Code::Io | Code::Runner | Code::Unreachable | Code::Machine
            ) =>
        {
            refuse(cx, cx.ledger.task(task.id)?, error.message)
        }
        result => result,
    }
}

/// Retires a headless run, which has no worktree to remove.
fn retire_headless(cx: &Context, task: &Task, mode: RetireMode) -> Result<View> {
    let (task, lock) = lock_task(cx, task.id)?;
    if mode == RetireMode::IfSafe && !task.is_at_rest() {
        return refuse(cx, task, "it has not ended");
    }
    match worker::end_worker(
        cx,
        task,
        if mode == RetireMode::Abandon { EndWorker::AtOnce } else { EndWorker::IfIdle },
        &lock,
    )? {
        (task, Some(reason)) => refuse(cx, task, reason),
        (task, None) => view_of(cx, recovery::mark_retired(&cx.ledger, &task, RetireMode::IfSafe)?),
    }
}

/// Retires any task but a headless run.
fn try_retire(
    cx: &Context,
    task: &Task,
    mode: RetireMode,
    disposable: &Disposable,
) -> Result<View> {
    let (task, lock) = lock_task(cx, task.id)?;
    let view = view_of(cx, task)?;
    if view.task.retirement().is_some() {
        return Ok(view);
    }
    // The task is checked before its worker is ended, so that a refusal leaves the worker alive.
    if mode != RetireMode::Abandon
        && let Clearance::Refused(reason) = retire_clearance(cx, &view, mode)?
    {
        return refuse(cx, view.task, reason);
    }
    if view.task.is_far() {
        return retire_far(cx, view, mode);
    }
    let task = match worker::end_worker(
        cx,
        view.task,
        if mode == RetireMode::Abandon { EndWorker::AtOnce } else { EndWorker::IfIdle },
        &lock,
    )? {
        (task, Some(reason)) => return refuse(cx, task, reason),
        (task, None) => task,
    };
    worker::remove_finished_helper(cx, &task)?;
    if task.phase == Phase::Planned {
        return view_of(cx, recovery::mark_retired(&cx.ledger, &task, RetireMode::Abandon)?);
    }
    processes::end_owned_by(&cx.ledger.task_dir(&task).0);
    worktree::put_back(&cx.ledger, &task)?;

    // The task's processes have ended and can no longer write to the worktree, so this second check
    // is the one that decides.
    let view = view_of(cx, task)?;
    let spec = &view.task.spec;
    if spec.is_in_users_worktree() {
        return view_of(cx, release_worktree(cx, &view, mode)?);
    }
    let prefix = worktree::rescue_prefix(&view.task);
    let mut plan = Retirement {
        head: view.head.clone(),
        keep: Vec::new(),
        rescue_refs: Vec::new(),
        abandoned: mode == RetireMode::Abandon,
    };
    if mode == RetireMode::Abandon {
        worktree::archive_mutations(cx.env(), &cx.ledger, &view.task)?;
        rescue(cx.env(), &view.task, &prefix, disposable, &mut plan)?;
    } else {
        match retire_clearance(cx, &view, mode)? {
            Clearance::Granted { ignored } => {
                let checkout = Checkout::new(&spec.worktree, cx.env());
                plan.keep = disposable.worth_keeping(&checkout, ignored);
            }
            Clearance::Refused(reason) => return refuse(cx, view.task, reason),
        }
    }
    // Commits that only this worktree's HEAD or reflog reaches would be lost with the worktree.
    let repo = Repo::new(&spec.repo, cx.env());
    plan.rescue_refs.extend(repo.rescue_unreferenced_commits(
        &spec.worktree,
        &spec.branch,
        &prefix,
    )?);
    view_of(cx, remove_worktree(cx, &view.task, plan)?)
}

/// Records the plan, so that recovery can finish it, and then renames and deletes the worktree.
fn remove_worktree(cx: &Context, task: &Task, plan: Retirement) -> Result<Task> {
    let worktree = &task.spec.worktree;
    cx.ledger.record(task.id, Event::Retiring(plan.clone()))?;
    files::none_if_missing(fs::rename(worktree, home::retiring_path(worktree, task.id)))
        .at("remove", worktree)?;
    recovery::finish_retiring(cx, task, &plan)
}

/// Drops the named tasks whose ledger records cannot be read, and returns those tasks. Their
/// worktrees and branches stay.
pub fn drop_unreadable(cx: &Context, names: &[String]) -> Result<Vec<Unreadable>> {
    let mut unreadable = cx.ledger.listing(Some(cx.scope()?), Retired::Exclude)?.unreadable;
    unreadable.retain(|task| names.contains(&task.name));
    for task in &unreadable {
        refuse_workers(&cx.caller, "drop a task")?;
        processes::end_owned_by(&cx.ledger.dir.task(task.id).0);
        cx.ledger.drop_unreadable(task)?;
    }
    Ok(unreadable)
}

/// Whether the task's branch still exists. The user may have deleted it.
pub fn has_its_branch(env: &Environment, task: &Task) -> bool {
    Repo::new(&task.spec.repo, env)
        .resolve(&task.spec.branch.reference())
        .is_ok_and(|tip| tip.is_some())
}
