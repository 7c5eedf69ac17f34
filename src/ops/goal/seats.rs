//! Finds a goal's tasks, and records what happens to the goal.

use fleet_model::goal::{Goal, GoalEvent, Seat};
use fleet_model::{Event, Phase, Task};

use crate::error::Result;
use crate::ledger::Ledger;
use crate::ops::context::Context;
use crate::ops::lookup::{self, goal_of};
use crate::ops::{retire, worker};

/// The advisor first.
pub fn seat_tasks(cx: &Context, advisor: &Task) -> Result<Vec<(Seat, Task)>> {
    let seats = goal_of(advisor).seats().into_iter();
    seats
        .map(|seat| lookup::find_task(cx, seat.task_name().as_str()).map(|task| (seat, task)))
        .collect()
}

/// Ends the workers. Their worktrees stay, with whatever is not merged.
pub fn end_workers(cx: &Context, advisor: &Task) -> Result<Task> {
    for (_, task) in
        seat_tasks(cx, advisor)?.into_iter().filter(|(_, task)| task.retirement().is_none())
    {
        let view = if task.phase == Phase::Planned {
            retire::retire(cx, &task, true)?
        } else {
            worker::settle(cx, &task, true)?
        };
        view.refusal
            .iter()
            .for_each(|why| cx.caller.warn(format!("{} is still at work: {why}", task.name())));
        if cx.config()?.retires_by_itself() {
            retire::retire(cx, &view.task, false)?;
        }
    }
    cx.ledger.task(advisor.id)
}

/// Decides on the goal as it is within the transaction. One that has ended is left alone.
pub(super) fn update_goal(
    ledger: &Ledger,
    advisor: &Task,
    decide: impl FnOnce(&Goal) -> Result<Vec<GoalEvent>>,
) -> Result<Task> {
    ledger.update(advisor.id, |now| {
        Ok(now.live_goal().map_or(Ok(Vec::new()), decide)?.into_iter().map(Event::Goal).collect())
    })
}
