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
    let goal = goal_of(advisor);
    let task_of = |seat: &Seat| lookup::find_task(cx, goal.task_name(seat).as_str());
    goal.seats().into_iter().map(|seat| task_of(&seat).map(|task| (seat, task))).collect()
}

/// Returns why the user may not end the task's worker, if the task is a seat of a live goal. The
/// goal's driver would take that for a crash.
pub fn why_not_settle(ledger: &Ledger, task: &Task) -> Result<Option<String>> {
    let reason = "it is a seat of the goal; `fleet goal abort` ends the goal's workers";
    Ok(lookup::is_in_live_goal(ledger, task)?.then(|| reason.into()))
}

/// Returns why the user may not hand the task over, if the task is a seat of a live goal. The new
/// worker of an idle seat could begin a turn that the goal has not asked for, and a busy seat would
/// lose its turn. A seat at a usage limit or an error has no turn to lose.
pub fn why_not_hand_over(ledger: &Ledger, task: &Task) -> Result<Option<String>> {
    let is_stuck = task.has_hit_limit() || task.error_cause().is_some();
    let reason = "it is a seat of the goal, which is handed over only at a usage limit or an error";
    Ok((!is_stuck && lookup::is_in_live_goal(ledger, task)?).then(|| reason.into()))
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
