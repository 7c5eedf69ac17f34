//! Finds tasks by name, and brings each task up to date before it is used.

use std::collections::HashSet;
use std::path::Path;

use fleet_model::Task;

use crate::error::{Code, Error, Result};
use crate::ledger::{Ledger, Listing, Retired, Unreadable};
use crate::ops::context::{self, Context, worker_forbidden_error};
use crate::ops::recovery;

/// The latest task with this name in the caller's repository, brought up to date.
pub fn find_task(cx: &Context, name: &str) -> Result<Task> {
    let git_dir = cx.scope()?;
    let found = cx.ledger.find(git_dir, name)?.filter(recovery::is_users_task);
    let found = up_to_date(cx, Vec::from_iter(found))?.pop();
    found.ok_or_else(|| unknown_task(&cx.ledger, git_dir, name))
}

/// The error for a name that no task has. Its hint suggests a name that is at most two typos away.
fn unknown_task(ledger: &Ledger, git_dir: &Path, name: &str) -> Error {
    let tasks = ledger.tasks(Some(git_dir), Retired::Exclude).unwrap_or_default();
    let distance = |task: &&Task| strsim::damerau_levenshtein(name, task.name().as_str());
    let hint = match tasks.iter().min_by_key(distance).filter(|task| distance(task) <= 2) {
        Some(nearest) => format!("did you mean {}? `fleet status` lists them", nearest.name()),
        None => "`fleet status` lists them".into(),
    };
    Error::new(Code::UnknownTask, format!("this repository has no task named {name:?}")).hint(hint)
}

/// The named tasks, each once. With no names, returns all of the repository's tasks, and
/// `retired` says whether that includes retired tasks.
pub fn find_tasks(cx: &Context, names: &[String], retired: Retired) -> Result<Vec<Task>> {
    if names.is_empty() {
        return list_tasks(cx, Some(cx.scope()?), retired);
    }
    let mut seen = HashSet::new();
    names.iter().filter(|name| seen.insert(*name)).map(|name| find_task(cx, name)).collect()
}

/// The tasks of every repository in the ledger.
pub fn tasks_everywhere(cx: &Context, retired: Retired) -> Result<Vec<Task>> {
    list_tasks(cx, None, retired)
}

/// The tasks of one repository, or of all if `git_dir` is `None`, oldest first. A task that cannot
/// be read is reported and skipped.
fn list_tasks(cx: &Context, git_dir: Option<&Path>, retired: Retired) -> Result<Vec<Task>> {
    let Listing { tasks, unreadable } = cx.ledger.listing(git_dir, retired)?;
    for task in unreadable {
        report_once(cx, task);
    }
    // The merges of retired tasks are not confirmed. That would be slow with thousands of tasks,
    // and a retired task's state would not change.
    let (retired, current): (Vec<_>, _) =
        tasks.into_iter().partition(|task| task.retirement().is_some());
    let mut tasks = recovery::recover_all(cx, retired)?;
    tasks.extend(up_to_date(cx, current)?);
    tasks.sort_by_key(|task| task.id);
    Ok(tasks)
}

fn report_once(cx: &Context, task: Unreadable) {
    if cx.unreadable.borrow().iter().any(|known| known.id == task.id) {
        return;
    }
    let error = Error::from(task.clone());
    cx.caller.warn(format!("{error}; {}", error.hint.as_deref().unwrap_or_default()));
    cx.unreadable.borrow_mut().push(task);
}

/// Recovers what killed processes left, and asks git whether merged work is still merged. Helpers
/// and undone spawns are left out of the result.
pub fn up_to_date(cx: &Context, tasks: Vec<Task>) -> Result<Vec<Task>> {
    recovery::confirm_merges(cx, recovery::recover_all(cx, tasks)?)
}

/// As `find_task`, but fails if the caller is a worker that did not spawn the task.
pub fn task_to_change(cx: &Context, name: &str) -> Result<Task> {
    Ok(tasks_to_change(cx, &[name.into()])?.remove(0))
}

/// As `find_tasks`, for a command that changes the tasks. A worker may name only tasks that it
/// spawned. With no names, a worker gets just those tasks, or an error if all the tasks are someone
/// else's.
pub fn tasks_to_change(cx: &Context, names: &[String]) -> Result<Vec<Task>> {
    let caller = context::identify_caller(cx);
    let (allowed, others): (Vec<_>, Vec<_>) = find_tasks(cx, names, Retired::Exclude)?
        .into_iter()
        .partition(|task| caller.may_change(task));
    if let Some(task) = others.first()
        && (!names.is_empty() || allowed.is_empty())
    {
        return Err(worker_forbidden_error(&format!(
            "change {}, which it did not spawn",
            task.name()
        )));
    }
    Ok(allowed)
}
