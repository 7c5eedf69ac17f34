//! The check behind the main agent's Stop hook, which runs when that agent is about to
//! end its turn.
//!
//! If workers are running and no `fleet wait` or driver is watching them, nothing would tell the
//! main agent when they finish. The hook then reminds the agent to wait.

use std::fs;

use fleet_model::Task;

use super::rollover::is_replaced;
use crate::error::{IoContext, Result};
use crate::ledger::Retired;
use crate::ops::context::{self, Context};
use crate::ops::lookup;
use crate::system::{files, lock};

/// Returns the running tasks of which to remind the main agent's `session`, and records
/// the reminder.
///
/// The list is empty if something waits on the tasks, if a rollover has replaced the session, or if
/// the session has been reminded of all of them already. The last rule lets an agent
/// stop on purpose.
pub fn unattended_tasks(cx: &Context, session: &str) -> Result<Vec<Task>> {
    let repo = cx.repo_paths()?;
    let state = &cx.ledger.dir;
    let mut tasks = lookup::find_tasks(cx, &[], Retired::Exclude)?;
    tasks.retain(|task| !task.is_at_rest() && !task.spec.is_headless() && !task.belongs_to_goal());
    if tasks.is_empty()
        || is_replaced(cx, session)?
        || context::is_driven(&cx.ledger, &repo)?
        || lock::has_sharers(&state.waiting_lock(&repo))?
    {
        return Ok(Vec::new());
    }
    // The file has a line for each reminder. The line includes the task's next message number, so
    // a follow-up makes the task due for a new reminder.
    let path = state.reminders(&repo);
    let given =
        files::none_if_missing(fs::read_to_string(&path)).at("read", &path)?.unwrap_or_default();
    let due = tasks.iter().map(|task| format!("{session} {} {}\n", task.id, task.messages.next));
    let new: String = due.filter(|reminder| !given.contains(reminder)).collect();
    if new.is_empty() {
        return Ok(Vec::new());
    }
    files::replace(&path, &(given + &new))?;
    Ok(tasks)
}
