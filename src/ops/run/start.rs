//! Starts a planned task once its turn has come.

use fleet_model::{MachineName, Task};

use crate::error::Result;
use crate::ops::context::Context;
use crate::ops::recovery::lock_task;
use crate::ops::{landing, spawn, tickets};

/// Claims the task's ticket, if it has one, and spawns the task from the target's present commit.
/// If the ticket cannot be claimed, the task stays planned.
pub(super) fn start_planned(
    cx: &Context,
    task: &Task,
    machine: Option<&MachineName>,
) -> Result<Task> {
    let (task, lock) = lock_task(cx, task.id)?;
    if !tickets::claim_ticket(cx, &task)? {
        return Ok(task);
    }
    if task.lands_by_pr()
        && let Some(settings) = &task.run.settings
    {
        // The task starts from the remote-tracking branch. This fetch updates that branch, so that it
        // has the pull requests merged so far.
        landing::fetch_target_tip(cx, &task, &settings.into)?;
    }
    spawn::spawn_planned(cx, &task, machine, lock)
}
