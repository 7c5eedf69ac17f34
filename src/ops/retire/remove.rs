//! Removes a task's worktree. Its branch stays, and so does everything that cannot be made again.
//!
//! Renaming the worktree is the one step that decides it. A retire that is killed before that is
//! called off by the next command, and one killed after it is finished.

use std::fs;

use fleet_model::{Event, MessageId, Phase, Retirement, Task};
use fleet_process::Environment;

use super::guard::retire_clearance;
use crate::error::{Code, IoContext, Result};
use crate::git::{Checkout, Repo};
use crate::home;
use crate::ledger::Unreadable;
use crate::ops::context::{Context, View, refuse, refuse_workers, view_of};
use crate::ops::recovery::{self, lock_task};
use crate::ops::worker;
use crate::ops::worktree::{self, Disposable};
use crate::system::{files, processes};

/// Trouble with one task's files or pane is its refusal, so that the others are still retired.
pub fn retire(cx: &Context, task: &Task, abandon: bool) -> Result<View> {
    if task.spec.headless.is_some() {
        return retire_run(cx, task, abandon);
    }
    let disposable = Disposable::new(&cx.config()?.disposable)?;
    match try_retire(cx, task, abandon, &disposable) {
        Err(error) if matches!(error.code, Code::Git | Code::Io | Code::Runner) => {
            refuse(cx, cx.ledger.task(task.id)?, error.message)
        }
        result => result,
    }
}

/// A headless run has only its row to lose.
fn retire_run(cx: &Context, task: &Task, abandon: bool) -> Result<View> {
    let (task, lock) = lock_task(cx, task.id)?;
    if !abandon && !task.is_at_rest() {
        return refuse(cx, task, "it has not ended");
    }
    match worker::end_worker(cx, task, abandon, &lock)? {
        (task, Some(reason)) => refuse(cx, task, reason),
        (task, None) => view_of(cx, recovery::mark_retired(&cx.ledger, &task, false)?),
    }
}

fn try_retire(cx: &Context, task: &Task, abandon: bool, disposable: &Disposable) -> Result<View> {
    let (task, lock) = lock_task(cx, task.id)?;
    let view = view_of(cx, task)?;
    if view.task.retirement().is_some() {
        return Ok(view);
    }
    // A refusal should not cost the task its worker.
    if !abandon && let Err(reason) = retire_clearance(cx, &view)? {
        return refuse(cx, view.task, reason);
    }
    let task = match worker::end_worker(cx, view.task, abandon, &lock)? {
        (task, Some(reason)) => return refuse(cx, task, reason),
        (task, None) => task,
    };
    worker::remove_finished_helper(cx, &task)?;
    if task.phase == Phase::Planned {
        return view_of(cx, recovery::mark_retired(&cx.ledger, &task, true)?);
    }
    processes::end_owned_by(&cx.ledger.task_dir(&task).0);
    worktree::put_back(&cx.ledger, &task)?;

    // Nothing of ours can write to the worktree any more, so this is the look that counts.
    let view = view_of(cx, task)?;
    let spec = &view.task.spec;
    let prefix = worktree::rescue_prefix(&view.task);
    let mut plan = Retirement {
        head: view.head.clone(),
        keep: Vec::new(),
        rescue_refs: Vec::new(),
        abandoned: abandon,
    };
    if abandon {
        rescue(cx.env(), &view.task, &prefix, disposable, &mut plan)?;
    } else {
        match retire_clearance(cx, &view)? {
            Ok(ignored) => {
                plan.keep =
                    disposable.worth_keeping(&Checkout::new(&spec.worktree, cx.env()), ignored)
            }
            Err(reason) => return refuse(cx, view.task, reason),
        }
    }
    plan.rescue_refs.extend(Repo::new(&spec.repo, cx.env()).rescue_strays(
        &spec.worktree,
        &spec.branch,
        &prefix,
    )?);
    view_of(cx, remove_worktree(cx, &view.task, plan)?)
}

fn remove_worktree(cx: &Context, task: &Task, plan: Retirement) -> Result<Task> {
    let worktree = &task.spec.worktree;
    cx.ledger.record(task.id, Event::Retiring(plan.clone()))?;
    files::optional(fs::rename(worktree, home::retiring_path(worktree, task.id)))
        .at("remove", worktree)?;
    recovery::finish_retiring(cx, task, &plan)
}

/// Drops the named tasks that cannot be read, and returns them. Their worktrees and branches stay.
pub fn drop_unreadable(cx: &Context, names: &[String]) -> Result<Vec<Unreadable>> {
    let mut unreadable = cx.ledger.listing(Some(cx.scope()?), false)?.unreadable;
    unreadable.retain(|task| names.contains(&task.name));
    for task in &unreadable {
        refuse_workers(&cx.caller, "drop a task")?;
        processes::end_owned_by(&cx.ledger.dir.task(task.id).0);
        cx.ledger.drop_unreadable(task)?;
    }
    Ok(unreadable)
}

/// False once the user has deleted it.
pub fn has_its_branch(env: &Environment, task: &Task) -> bool {
    Repo::new(&task.spec.repo, env)
        .resolve(&task.spec.branch.reference())
        .is_ok_and(|tip| tip.is_some())
}

/// Saves the commits and files under refs, and marks for the archive what a commit cannot hold.
fn rescue(
    env: &Environment,
    task: &Task,
    prefix: &str,
    disposable: &Disposable,
    plan: &mut Retirement,
) -> Result<()> {
    let spec = &task.spec;
    let (repo, checkout) = (Repo::new(&spec.repo, env), Checkout::new(&spec.worktree, env));
    let branch_tip = repo.resolve(&spec.branch.reference())?;
    // If the branch has been deleted, only a reflog or the ledger still knows its commits.
    let recorded = task
        .verification
        .evidence
        .as_ref()
        .map(|evidence| repo.resolve(&evidence.head.0))
        .transpose()?
        .flatten();
    let tip = branch_tip.clone().or_else(|| repo.last_head(&spec.worktree)).or(recorded);
    let saved = checkout.inspect().and_then(|mut found| {
        found.ignored.extend(found.untracked.extract_if(.., |path| MessageId::names_a_file(path)));
        found.head = found.head.or(tip.clone());
        Ok((repo.rescue_files(&checkout, &found, prefix)?, found))
    });
    let mut saved_head = None;
    match saved {
        Ok((reference, found)) => {
            plan.rescue_refs.push(reference);
            plan.keep = disposable.worth_keeping(&checkout, found.ignored);
            let repositories =
                found.untracked.into_iter().filter(|path| spec.worktree.join(path).is_dir());
            plan.keep.extend(repositories.chain(found.submodules));
            saved_head = found.head;
        }
        // Git cannot read the worktree, so all of it is kept.
        Err(_) => {
            for entry in files::optional(fs::read_dir(&spec.worktree))
                .at("read", &spec.worktree)?
                .into_iter()
                .flatten()
            {
                plan.keep.push(entry.at("read", &spec.worktree)?.file_name().into());
            }
        }
    }
    if let Some(tip) = tip.filter(|tip| branch_tip.is_none() || Some(tip) != saved_head.as_ref()) {
        plan.rescue_refs.push(repo.keep(&format!("{prefix}/branch"), &tip)?);
    }
    Ok(())
}
