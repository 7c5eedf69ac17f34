//! Decides whether a worktree can go with nothing lost.

use std::path::{Path, PathBuf};

use fleet_model::text::some_of;
use fleet_model::{Phase, Task};
use fleet_process::Environment;

use crate::error::Result;
use crate::git::{Checkout, Inspection, Repo};
use crate::ops::context::{Context, View, views_of};
use crate::ops::{lookup, worktree};
use crate::system::lock;

/// The ignored files to look after, or the reason to keep the worktree.
pub type Clearance = std::result::Result<Vec<PathBuf>, String>;

/// Each task with the reason that `retire` would refuse it, if it would.
pub fn with_retire_refusals(cx: &Context, tasks: Vec<Task>) -> Result<Vec<View>> {
    let mut views = views_of(cx, tasks)?;
    for view in views.iter_mut().filter(|view| view.task.retirement().is_none()) {
        view.refusal = retire_clearance(cx, view)?.err();
    }
    Ok(views)
}

pub(super) fn retire_clearance(cx: &Context, view: &View) -> Result<Clearance> {
    let task = &view.task;
    if lookup::is_in_live_goal(&cx.ledger, task)? {
        return Ok(Err("its goal has not ended; see `fleet goal status`".into()));
    } else if let Some(reason) = task.why_not_idle() {
        return Ok(Err(reason));
    } else if task.phase == Phase::Planned {
        return Ok(Err("it has not started; --abandon takes it out of the table".into()));
    } else if task.spec.headless.is_some() {
        return Ok(if task.is_at_rest() { Ok(Vec::new()) } else { Err("it has not ended".into()) });
    } else if let Some(message) = task.messages.queue.iter().find(|_| task.session.turn.is_some()) {
        return Ok(Err(format!("{} has not been delivered", message.file_name())));
    } else if lock::is_held(&cx.ledger.task_dir(task).verify_lock())? {
        return Ok(Err("it is being verified or merged".into()));
    }
    let mut ignored = Vec::new();
    if task.spec.worktree.exists()
        && let Some(reason) = worktree::inspect_work(cx, task)
            .and_then(|found| unsaved_work(cx.env(), view, found, &mut ignored))
            .unwrap_or_else(|error| Some(error.message))
    {
        return Ok(Err(reason));
    }
    Ok(unproven(cx.env(), view)?.map_or(Ok(ignored), Err))
}

fn unproven(env: &Environment, view: &View) -> Result<Option<String>> {
    let (spec, repo) = (&view.task.spec, Repo::new(&view.task.spec.repo, env));
    let is_merged = view.task.is_merged_at(view.head.as_ref());
    Ok(match (view.why_unproven(), &view.head, &spec.push_to) {
        _ if is_merged => None,
        (_, Some(head), _) if view.task.is_of_goal() && repo.base_contains(spec, head)? => None,
        (None, Some(head), Some(remote)) => {
            let is_safe =
                repo.base_contains(spec, head)? || repo.is_on_remote(remote, &spec.branch, head)?;
            let verify = format!("`fleet verify {}` pushes it", spec.name);
            (!is_safe).then(|| {
                format!("its work is neither pushed to {remote} nor in the base branch; {verify}")
            })
        }
        (why, ..) => why,
    })
}

fn unsaved_work(
    env: &Environment,
    view: &View,
    found: Inspection,
    ignored: &mut Vec<PathBuf>,
) -> Result<Option<String>> {
    let spec = &view.task.spec;
    let checkout = Checkout::new(&spec.worktree, env);
    if let Some(reason) = found.why_not_clean(&spec.branch) {
        return Ok(Some(reason));
    } else if found.head != view.head {
        return Ok(Some("its HEAD has just moved".into()));
    } else if found.locked {
        return Ok(Some("the worktree is locked; see `git worktree unlock`".into()));
    }
    let unpushed = checkout.submodules_with_own_commits()?;
    if !unpushed.is_empty() {
        let names: Vec<_> = unpushed.iter().map(|path| path.to_string_lossy()).collect();
        return Ok(Some(format!(
            "a submodule has commits that are nowhere else: {}",
            some_of(&names)
        )));
    }
    ignored.extend(found.ignored);
    unsaved_in_submodules(env, &spec.worktree, found.submodules, ignored)
}

/// The outer status shows a submodule's plain changes, but not what it hides or ignores.
fn unsaved_in_submodules(
    env: &Environment,
    worktree: &Path,
    mut unvisited: Vec<PathBuf>,
    ignored: &mut Vec<PathBuf>,
) -> Result<Option<String>> {
    while let Some(path) = unvisited.pop() {
        let dir = worktree.join(&path);
        // One that holds its own repository is kept whole.
        if dir.join(".git").is_dir() {
            ignored.push(path.join(""));
            continue;
        }
        let found = Checkout::new(&dir, env).inspect()?;
        if let Some(reason) = found.why_unfinished().or_else(|| found.why_dirty()) {
            return Ok(Some(format!("in the submodule {}, {reason}", path.display())));
        }
        ignored.extend(found.ignored.iter().map(|file| path.join(file)));
        unvisited.extend(found.submodules.iter().map(|inner| path.join(inner)));
    }
    Ok(None)
}
