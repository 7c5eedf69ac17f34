//! Keeps a main agent from walking away from workers that nothing waits on.

use std::fs;

use fleet_model::Task;

use crate::error::{IoContext, Result};
use crate::ops::context::{self, Context};
use crate::ops::lookup;
use crate::system::{files, lock};

/// The running tasks that nothing waits on, unless this session has been told of them all.
pub fn unattended_tasks(cx: &Context, session: &str) -> Result<Vec<Task>> {
    let (repo, state) = (cx.repo_paths()?, &cx.ledger.dir);
    let mut tasks = lookup::find_tasks(cx, &[], false)?;
    tasks.retain(|task| !task.is_at_rest() && task.spec.headless.is_none() && !task.is_of_goal());
    if tasks.is_empty()
        || fs::read_to_string(state.rolled_over_session(&repo))
            .is_ok_and(|relieved| relieved == session)
        || context::is_driven(&cx.ledger, &repo)?
        || lock::has_sharers(&state.waiting_lock(&repo))?
    {
        return Ok(Vec::new());
    }
    let path = state.reminders(&repo);
    let given = files::optional(fs::read_to_string(&path)).at("read", &path)?.unwrap_or_default();
    let due = tasks.iter().map(|task| format!("{session} {} {}\n", task.id, task.messages.next));
    let new: String = due.filter(|reminder| !given.contains(reminder)).collect();
    if new.is_empty() {
        return Ok(Vec::new());
    }
    files::replace(&path, &(given + &new)).map(|()| tasks)
}
