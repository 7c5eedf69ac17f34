//! Drives a goal with the same driver that runs plans.

use fleet_model::goal::GoalEvent;
use fleet_model::{Event, Task};

use super::driver::{RunObserver, drive};
use super::next::run_policy;
use crate::error::Result;
use crate::ops::context::{Context, RunLock};
use crate::ops::goal;
use crate::ops::lookup::{self, goal_of};

/// Returns the advisor once the goal has ended.
pub fn drive_goal(cx: &Context, observer: &mut dyn RunObserver, seat: &RunLock) -> Result<Task> {
    let advisor = lookup::current_advisor(cx)?;
    if advisor.live_goal().is_some() {
        cx.ledger.update(advisor.id, |now| {
            Ok(Vec::from_iter(goal_of(now).is_abandoned.then_some(Event::Goal(GoalEvent::Resumed))))
        })?;
        let ids: Vec<_> = goal::seat_tasks(cx, &advisor)?.iter().map(|(_, task)| task.id).collect();
        drive(cx, &ids, run_policy(cx, usize::MAX, false)?, observer, seat)?;
    }
    goal::end_workers(cx, &advisor)
}
