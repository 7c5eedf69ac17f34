//! Which branch a task's work goes to.

use fleet_model::{Branch, CommitId, Task, TaskId};

use crate::error::{Code, Error, Result};
use crate::ledger::Ledger;
use crate::ops::context::Context;

/// The named branch, else its run's, else the one that it came from, else the caller's.
pub fn target_of(cx: &Context, task: &Task, named: Option<&Branch>) -> Result<Branch> {
    let known = named.or(task.run.settings.as_ref().map(|settings| &settings.into)).cloned();
    let into = match known.map_or_else(|| live_origin(cx, task), |into| Ok(Some(into)))? {
        Some(into) => into,
        None => callers_branch(cx)?,
    };
    tip_of(cx, &into).map(|_| into)
}

/// The local branch that a task came from. If that is the branch of a task which has been merged
/// or retired, nothing more will come of it, so the task follows that one.
pub fn live_origin(cx: &Context, task: &Task) -> Result<Option<Branch>> {
    let Some(parent) = parent_of(&cx.ledger, task)? else {
        return Ok(task.origin().and_then(Branch::of));
    };
    match parent.merging.merges.last() {
        Some(merge) if !merge.is_undone => onward_from(cx, merge.into.clone(), &parent),
        None if parent.retirement().is_none() => Ok(Some(parent.spec.branch)),
        _ => target_of(cx, &parent, None).map(Some),
    }
}

/// Where work that `task` merged into a branch has gone since, if that was its parent's.
fn onward_from(cx: &Context, into: Branch, task: &Task) -> Result<Option<Branch>> {
    match parent_of(&cx.ledger, task)? {
        Some(parent) if parent.spec.branch == into => live_origin(cx, task),
        _ => Ok(Some(into)),
    }
}

/// The task from whose branch this one was spawned.
pub(super) fn parent_of(ledger: &Ledger, task: &Task) -> Result<Option<Task>> {
    let Some(origin) = task.origin().and_then(Branch::of).filter(|_| !task.is_implementer()) else {
        return Ok(None);
    };
    ledger.owner_of(&task.spec.repo.git_dir, &origin, task.id)
}

/// The same order, except that a task comes after its parent. Each comes with its parent's id.
pub(super) fn parents_first(
    ledger: &Ledger,
    tasks: Vec<Task>,
) -> Result<Vec<(Task, Option<TaskId>)>> {
    let with_parent =
        |task: Task| parent_of(ledger, &task).map(|parent| (task, parent.map(|it| it.id)));
    let mut waiting = tasks.into_iter().map(with_parent).collect::<Result<Vec<_>>>()?;
    let mut ordered = Vec::new();
    // A parent is older than its children, so one of them is always free to go.
    while let Some(next) = waiting
        .iter()
        .position(|(_, parent)| !waiting.iter().any(|(other, _)| Some(other.id) == *parent))
    {
        ordered.push(waiting.remove(next));
    }
    Ok(ordered)
}

pub fn callers_branch(cx: &Context) -> Result<Branch> {
    cx.users_checkout()?.current_branch()?.ok_or_else(|| {
        Error::new(Code::BadInput, "no branch is checked out, so there is none to merge into")
            .hint("name one with --into")
    })
}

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
