//! Drives a goal with the same driver that runs plans.

use fleet_model::goal::GoalEvent;
use fleet_model::schedule::Bounds;
use fleet_model::{Event, Task};

use super::driver::{RunObserver, drive};
use super::next::RunPolicy;
use crate::error::Result;
use crate::ops::context::{Context, DriverLock};
use crate::ops::goal;
use crate::ops::lookup::{self, goal_of};

/// Drives the repository's goal until it ends, and then ends its workers. Returns the advisor's
/// task. A goal whose last driver died is first recorded as resumed.
pub fn drive_goal(cx: &Context, observer: &mut dyn RunObserver, lock: &DriverLock) -> Result<Task> {
    let advisor = lookup::current_advisor(cx)?;
    if advisor.live_goal().is_some() {
        cx.ledger.update(advisor.id, |now| {
            Ok(Vec::from_iter(goal_of(now).is_abandoned.then_some(Event::Goal(GoalEvent::Resumed))))
        })?;
        let ids: Vec<_> = goal::seat_tasks(cx, &advisor)?.iter().map(|(_, task)| task.id).collect();
        // The number of seats is the only limit on how many workers run at once.
        drive(cx, &ids, RunPolicy::configured(cx, Bounds::of_slots(usize::MAX))?, observer, lock)?;
    }
    goal::end_workers(cx, &advisor)
}
