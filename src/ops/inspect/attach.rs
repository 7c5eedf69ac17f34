//! Brings a task's pane to the front.

use fleet_model::{Task, TaskId};
use fleet_runners::Focus;

use crate::error::Result;
use crate::ledger::Ledger;
use crate::ops::context::Context;
use crate::ops::{lookup, worker};
use crate::system::files;

pub fn focus(cx: &Context, task: &Task) -> Result<Focus> {
    let front = lookup::visible_task(&cx.ledger, task)?;
    Ok(fleet_runners::connect(front.spec.runner, cx.env()).focus(worker::pane_of(&front)?)?)
}

/// The tasks that need the person, the most urgent first.
pub fn tasks_needing_attention(cx: &Context) -> Result<Vec<Task>> {
    let mut tasks = if cx.repo().is_ok() {
        lookup::find_tasks(cx, &[], false)?
    } else {
        lookup::tasks_everywhere(cx, false)?
    };
    tasks.retain(|task| task.alert().is_some());
    tasks.sort_by_key(Task::urgency);
    Ok(tasks)
}

/// Goes round those of `tasks` that have a pane, one at each call.
pub fn next_to_visit(ledger: &Ledger, mut tasks: Vec<Task>) -> Result<Option<Task>> {
    tasks.retain(|task| {
        lookup::visible_task(ledger, task).is_ok_and(|it| worker::pane_of(&it).is_ok())
    });
    let Some(first) = tasks.first() else { return Ok(None) };
    let path = ledger.dir.visited(&first.spec.repo);
    let last = std::fs::read_to_string(&path).ok().and_then(|id| id.parse::<TaskId>().ok());
    let next = tasks.iter().skip_while(|task| Some(task.id) != last).nth(1).unwrap_or(first);
    files::replace(&path, &next.id.to_string())?;
    Ok(Some(next.clone()))
}
