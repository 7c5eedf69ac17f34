//! Decides whether a task's worktree can be removed without losing work.

use std::path::{Path, PathBuf};

use fleet_model::text::some_of;
use fleet_model::{Phase, Task};
use fleet_process::Environment;

use crate::error::Result;
use crate::git::{Checkout, Repo};
use crate::ops::context::{Context, View, views_of};
use crate::ops::recovery::RetireMode;
use crate::ops::{lookup, worktree};
use crate::system::lock;

/// Whether a task may be retired.
pub(super) enum Clearance {
    /// The task may be retired. Git does not hold the `ignored` paths, so any that are worth
    /// keeping must be archived.
    Granted { ignored: Vec<PathBuf> },
    /// The task must be kept, for this reason.
    Refused(String),
}

/// Returns each task's view, with the reason why `retire` would refuse the task, if it would.
pub fn with_retire_refusals(cx: &Context, tasks: Vec<Task>) -> Result<Vec<View>> {
    let mut views = views_of(cx, tasks)?;
    for view in views.iter_mut().filter(|view| view.task.retirement().is_none()) {
        if let Clearance::Refused(reason) = retire_clearance(cx, view, RetireMode::IfSafe)? {
            view.refusal = Some(reason);
        }
    }
    Ok(views)
}

/// Clears a task for retiring if it is idle, all its work is committed, and that work is proven.
pub(super) fn retire_clearance(cx: &Context, view: &View, mode: RetireMode) -> Result<Clearance> {
    let task = &view.task;
    let refused = |reason: &str| Ok(Clearance::Refused(reason.into()));
    if lookup::is_in_live_goal(&cx.ledger, task)? {
        return refused("its goal has not ended; see `fleet goal status`");
    }
    if let Some(reason) = task.why_not_idle() {
        return refused(&reason);
    }
    if task.phase == Phase::Planned {
        return refused("it has not started; --abandon takes it out of the table");
    }
    if task.spec.is_headless() {
        if !task.is_at_rest() {
            return refused("it has not ended");
        }
        return Ok(Clearance::Granted { ignored: Vec::new() });
    }
    if task.session.turn.is_some()
        && let Some(message) = task.messages.queue.first()
    {
        return refused(&format!("{} has not been delivered", message.file_name()));
    }
    if lock::is_held(&cx.ledger.task_dir(task).verify_lock())? {
        return refused("it is being verified or merged");
    }
    let mut ignored = Vec::new();
    if task.spec.is_in_users_worktree() {
        // The worktree stays, so only a file that was broken on purpose is an obstacle.
        if let Some(reason) = worktree::why_mutated(cx.env(), task)? {
            return refused(&reason);
        }
    } else if task.spec.worktree.exists() {
        match unsaved_work(cx, view, &mut ignored) {
            Ok(None) => {}
            Ok(Some(reason)) => return refused(&reason),
            // A worktree that git cannot read may hold work.
            Err(error) => return refused(&error.message),
        }
    }
    if mode == RetireMode::IfSafe
        && let Some(reason) = unproven_or_unpushed(cx.env(), view)?
    {
        return refused(&reason);
    }
    Ok(Clearance::Granted { ignored })
}

/// Why the task's commits keep it from being retired: they are not proven, or they were to be
/// pushed and have not been. `None` if the commits are no obstacle.
fn unproven_or_unpushed(env: &Environment, view: &View) -> Result<Option<String>> {
    let spec = &view.task.spec;
    let repo = Repo::new(&spec.repo, env);
    if view.task.is_merged_at(view.head.as_ref()) {
        return Ok(None);
    }
    if let Some(head) = &view.head
        && view.task.belongs_to_goal()
        && repo.base_contains(spec, head)?
    {
        return Ok(None);
    }
    if let Some(reason) = view.why_unproven() {
        return Ok(Some(reason));
    }
    let (Some(head), Some(remote)) = (&view.head, &spec.push_to) else { return Ok(None) };
    if repo.base_contains(spec, head)? || repo.is_on_remote(remote, &spec.branch, head)? {
        return Ok(None);
    }
    Ok(Some(format!(
        "its work is neither pushed to {remote} nor in the base branch; \
         `fleet verify {}` pushes it",
        spec.name
    )))
}

/// Why removing the worktree could lose something. `None` if nothing would be lost, and then the
/// worktree's ignored paths have been added to `ignored`.
fn unsaved_work(cx: &Context, view: &View, ignored: &mut Vec<PathBuf>) -> Result<Option<String>> {
    let spec = &view.task.spec;
    let found = worktree::inspect_work(cx, &view.task)?;
    if let Some(reason) = found.why_not_clean(&spec.branch) {
        return Ok(Some(reason));
    }
    if let Some(reason) = worktree::why_mutated(cx.env(), &view.task)? {
        return Ok(Some(reason));
    }
    if found.head != view.head {
        return Ok(Some("its HEAD has just moved".into()));
    }
    if found.locked {
        return Ok(Some("the worktree is locked; see `git worktree unlock`".into()));
    }
    let unpushed = Checkout::new(&spec.worktree, cx.env()).submodules_with_own_commits()?;
    if !unpushed.is_empty() {
        let names: Vec<_> = unpushed.iter().map(|path| path.to_string_lossy()).collect();
        let names = some_of(&names);
        return Ok(Some(format!("a submodule has commits that are nowhere else: {names}")));
    }
    ignored.extend(found.ignored);
    unsaved_in_submodules(cx.env(), &spec.worktree, found.submodules, ignored)
}

/// As `unsaved_work`, for the submodules at every depth. The outer `git status` shows a submodule's
/// ordinary changes, but not the files that the submodule hides or ignores.
fn unsaved_in_submodules(
    env: &Environment,
    worktree: &Path,
    mut unvisited: Vec<PathBuf>,
    ignored: &mut Vec<PathBuf>,
) -> Result<Option<String>> {
    while let Some(path) = unvisited.pop() {
        let dir = worktree.join(&path);
        // A submodule whose folder holds its own repository is archived whole.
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
