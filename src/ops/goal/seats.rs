//! Finds the tasks of a goal's seats, ends their workers, and records the goal's events.

use fleet_model::goal::{Goal, GoalEvent, Seat};
use fleet_model::{Event, Phase, Task};

use crate::error::Result;
use crate::ledger::Ledger;
use crate::ops::context::Context;
use crate::ops::lookup::{self, goal_of};
use crate::ops::recovery::RetireMode;
use crate::ops::worker::EndWorker;
use crate::ops::{retire, worker};

/// Returns each seat with its task, the advisor first.
pub fn seat_tasks(cx: &Context, advisor: &Task) -> Result<Vec<(Seat, Task)>> {
    let seats = goal_of(advisor).seats().into_iter();
    seats
        .map(|seat| lookup::find_task(cx, seat.task_name().as_str()).map(|task| (seat, task)))
        .collect()
}

/// Ends the worker of every seat, and returns the advisor's task. A seat that never started is
/// retired. The others keep their worktrees, unless the configuration retires tasks automatically
/// and nothing unmerged would be lost.
pub fn end_workers(cx: &Context, advisor: &Task) -> Result<Task> {
    for (_, task) in seat_tasks(cx, advisor)? {
        if task.retirement().is_some() {
            continue;
        }
        let view = if task.phase == Phase::Planned {
            retire::retire(cx, &task, RetireMode::Abandon)?
        } else {
            worker::settle(cx, &task, EndWorker::AtOnce)?
        };
        if let Some(why) = &view.refusal {
            cx.caller.warn(format!("{} is still at work: {why}", task.name()));
        }
        if cx.config()?.retires_by_itself() {
            retire::retire(cx, &view.task, RetireMode::IfSafe)?;
        }
    }
    cx.ledger.task(advisor.id)
}

/// Records the events that `decide` returns for the goal as it is within the transaction.
/// If the goal has ended, `decide` is not called and nothing is recorded.
pub(super) fn update_goal(
    ledger: &Ledger,
    advisor: &Task,
    decide: impl FnOnce(&Goal) -> Result<Vec<GoalEvent>>,
) -> Result<Task> {
    ledger.update(advisor.id, |now| {
        let Some(goal) = now.live_goal() else { return Ok(Vec::new()) };
        Ok(decide(goal)?.into_iter().map(Event::Goal).collect())
    })
}
