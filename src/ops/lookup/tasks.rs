//! Finds tasks by name, and brings each up to date before it is used.

use crate::ops::context::forbidden;
use std::collections::HashSet;
use std::path::Path;

use fleet_model::Task;

use crate::error::{Code, Error, Result};
use crate::ledger::Listing;
use crate::ops::context::{self, Context};
use crate::ops::recovery;

/// The latest task of that name, as it truly stands.
pub fn find_task(cx: &Context, name: &str) -> Result<Task> {
    let git_dir = cx.scope()?;
    let found = cx.ledger.find(git_dir, name)?.filter(recovery::is_users_task);
    let found = up_to_date(cx, Vec::from_iter(found))?.pop();
    found.ok_or_else(|| {
        let tasks = cx.ledger.tasks(Some(git_dir), false).unwrap_or_default();
        let distance = |task: &&Task| strsim::damerau_levenshtein(name, task.name().as_str());
        let hint = match tasks.iter().min_by_key(distance).filter(|task| distance(task) <= 2) {
            Some(nearest) => {
                format!("did you mean {}? `fleet status` lists them", nearest.name())
            }
            None => "`fleet status` lists them".into(),
        };
        Error::new(Code::UnknownTask, format!("this repository has no task named {name:?}"))
            .hint(hint)
    })
}

/// The named tasks, or with no names all of this repository's.
pub fn find_tasks(cx: &Context, names: &[String], with_retired: bool) -> Result<Vec<Task>> {
    if names.is_empty() {
        return list_tasks(cx, Some(cx.scope()?), with_retired);
    }
    let mut seen = HashSet::new();
    names.iter().filter(|name| seen.insert(*name)).map(|name| find_task(cx, name)).collect()
}

pub fn tasks_everywhere(cx: &Context, with_retired: bool) -> Result<Vec<Task>> {
    list_tasks(cx, None, with_retired)
}

/// An unreadable task is reported, and holds up no other.
fn list_tasks(cx: &Context, git_dir: Option<&Path>, with_retired: bool) -> Result<Vec<Task>> {
    let Listing { tasks, unreadable } = cx.ledger.listing(git_dir, with_retired)?;
    for task in unreadable {
        if !cx.unreadable.borrow().iter().any(|known| known.id == task.id) {
            let error = Error::from(task.clone());
            cx.caller.warn(format!("{error}; {}", error.hint.as_deref().unwrap_or_default()));
            cx.unreadable.borrow_mut().push(task);
        }
    }
    // Looking up the merges of thousands of retired tasks would be slow, and changes no state.
    let (mut tasks, current): (Vec<_>, _) =
        tasks.into_iter().partition(|task| task.retirement().is_some());
    tasks = recovery::recover_all(cx, tasks)?;
    tasks.extend(up_to_date(cx, current)?);
    tasks.sort_by_key(|task| task.id);
    Ok(tasks)
}

/// Mends what killed processes left, and asks git whether merged work is still merged.
pub fn up_to_date(cx: &Context, tasks: Vec<Task>) -> Result<Vec<Task>> {
    recovery::confirm_merges(cx, recovery::recover_all(cx, tasks)?)
}

/// As `task`, for a command that changes it.
pub fn task_to_change(cx: &Context, name: &str) -> Result<Task> {
    Ok(tasks_to_change(cx, &[name.into()])?.remove(0))
}

/// As `tasks`, for a command that changes them. For a worker, no names means the tasks that it spawned.
pub fn tasks_to_change(cx: &Context, names: &[String]) -> Result<Vec<Task>> {
    let caller = context::identify_caller(cx);
    let (allowed, others): (Vec<_>, Vec<_>) =
        find_tasks(cx, names, false)?.into_iter().partition(|task| caller.may_change(task));
    match others.first() {
        Some(task) if !names.is_empty() || allowed.is_empty() => {
            Err(forbidden(&format!("change {}, which it did not spawn", task.name())))
        }
        _ => Ok(allowed),
    }
}
