//! Chooses a task's target, the branch that its work is merged into.
//!
//! A task that was spawned from another task's branch is *stacked* on that task, its parent.

use fleet_model::{Branch, CommitId, Task, TaskId};

use crate::error::{Code, Error, Result};
use crate::ledger::Ledger;
use crate::ops::context::Context;

/// Returns the task's target, which has to exist. It is the first of: the `named` branch, the
/// target of the task's run, the branch that the task came from, and the caller's branch.
pub fn target_of(cx: &Context, task: &Task, named: Option<&Branch>) -> Result<Branch> {
    let runs_target = task.run.settings.as_ref().map(|settings| &settings.into);
    let into = if let Some(into) = named.or(runs_target) {
        into.clone()
    } else if let Some(origin) = live_origin(cx, task)? {
        origin
    } else {
        checked_out_branch(cx)?
    };
    tip_of(cx, &into)?;
    Ok(into)
}

/// Returns the local branch that a task came from, or `None` if its base was no local branch.
///
/// The branch of a parent that is merged or retired will not be merged again, so the answer is then
/// the branch that the parent's work went to, or would have gone to.
pub fn live_origin(cx: &Context, task: &Task) -> Result<Option<Branch>> {
    let Some(parent) = parent_of(&cx.ledger, task)? else {
        return Ok(task.origin_ref().and_then(Branch::of));
    };
    match parent.merging.merges.last() {
        Some(merge) if !merge.is_undone => onward_from(cx, merge.into.clone(), &parent),
        None if parent.retirement().is_none() => Ok(Some(parent.spec.branch)),
        _ => target_of(cx, &parent, None).map(Some),
    }
}

/// Returns where the work is now that `task` merged into `into`. If `into` is the branch of the
/// task's parent, the work has gone wherever the parent's went.
fn onward_from(cx: &Context, into: Branch, task: &Task) -> Result<Option<Branch>> {
    match parent_of(&cx.ledger, task)? {
        Some(parent) if parent.spec.branch == into => live_origin(cx, task),
        _ => Ok(Some(into)),
    }
}

/// Returns the task from whose branch `task` was spawned, if there is one. An implementer has no
/// parent, although it starts from its goal's branch.
pub fn parent_of(ledger: &Ledger, task: &Task) -> Result<Option<Task>> {
    if task.is_implementer() {
        return Ok(None);
    }
    let Some(origin) = task.origin_ref().and_then(Branch::of) else { return Ok(None) };
    ledger.owner_of(&task.spec.repo.git_dir, &origin, task.id)
}

/// Returns each task with its parent's id. The order is kept, except that a task
/// follows its parent.
pub fn parents_first(ledger: &Ledger, tasks: Vec<Task>) -> Result<Vec<(Task, Option<TaskId>)>> {
    let with_parent =
        |task: Task| parent_of(ledger, &task).map(|parent| (task, parent.map(|it| it.id)));
    let mut waiting = tasks.into_iter().map(with_parent).collect::<Result<Vec<_>>>()?;
    let mut ordered = Vec::new();
    // A parent is older than its children, so there is no cycle and every task gets its turn.
    while let Some(next) = waiting
        .iter()
        .position(|(_, parent)| !waiting.iter().any(|(other, _)| Some(other.id) == *parent))
    {
        ordered.push(waiting.remove(next));
    }
    Ok(ordered)
}

/// Returns the branch that the user has checked out. A detached HEAD is an error.
pub fn checked_out_branch(cx: &Context) -> Result<Branch> {
    cx.users_checkout()?.current_branch()?.ok_or_else(|| {
        Error::new(Code::BadInput, "no branch is checked out, so there is none to merge into")
            .hint("name one with --into")
    })
}

/// Returns the commit that a local branch is at. A missing branch is an error.
pub fn tip_of(cx: &Context, branch: &Branch) -> Result<CommitId> {
    let repo = cx.repo()?;
    let tip = if repo.is_valid_branch(branch)? { repo.resolve(&branch.reference())? } else { None };
    tip.ok_or_else(|| {
        Error::new(
            Code::UnknownBase,
            format!("there is no local branch {:?} to merge into", branch.0),
        )
        .hint("name another with --into, or make it with `git branch NAME`")
    })
}
