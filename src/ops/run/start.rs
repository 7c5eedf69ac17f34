//! Starts a planned task once its turn has come.

use fleet_model::Task;

use crate::error::Result;
use crate::ops::context::Context;
use crate::ops::recovery::lock_task;
use crate::ops::{landing, spawn, tickets};

/// Starts a task that was planned, from its target as that is now.
pub(super) fn start_planned(cx: &Context, task: &Task) -> Result<Task> {
    let (task, lock) = lock_task(cx, task.id)?;
    if !tickets::claim_ticket(cx, &task)? {
        return Ok(task);
    } else if let Some(settings) = task.run.settings.as_ref().filter(|_| task.lands_by_pr()) {
        landing::fresh_tip(cx, &task, &settings.into)?;
    }
    spawn::spawn_as(cx, &mut spawn::resolve_planned(cx, &task)?, Some((task, lock)))
}
