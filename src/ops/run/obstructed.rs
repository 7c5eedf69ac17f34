//! Lets a merge be tried again once the user has moved their files out of its way, or has changed a
//! target that failed the checks by itself.
//!
//! Nothing tells fleet of that, so a run that stays looks at the checkout. A merge runs the checks,
//! so it is repeated only at long intervals if fleet can see no obstacle, as when a git hook refuses it.

use std::collections::HashMap;
use std::time::Instant;

use fleet_model::{Event, Landing, MergeStage, Task, TaskId};

use super::attempts::LONG_DELAY;
use crate::error::Result;
use crate::ops::context::Context;
use crate::ops::merge;

#[derive(Default)]
pub(super) struct ObstructedMerges {
    /// When each task's merge was last let through again, if no obstacle has been seen since. If such a
    /// merge is obstructed once more, the cause is one that fleet cannot watch.
    retried: HashMap<TaskId, Instant>,
}

impl ObstructedMerges {
    /// Forgets the task's obstructed merge if its way is clear now, which makes the merge due
    /// again. Returns whether it did.
    pub fn retry_if_clear(&mut self, cx: &Context, task: &Task) -> Result<bool> {
        let Some(landing) = task.merging.landing.as_ref().filter(|_| task.retirement().is_none())
        else {
            return Ok(false);
        };
        let is_clear = match (&landing.stage, landing.failing_tip()) {
            (MergeStage::MergeObstructed(_), _) => self.is_newly_clear(cx, task, landing)?,
            (_, Some(failing)) => merge::tip_of(cx, &landing.into).is_ok_and(|tip| tip != *failing),
            _ => false,
        };
        if !is_clear {
            return Ok(false);
        }
        cx.ledger.update(task.id, |now| {
            let is_unchanged = now.merging.landing == task.merging.landing;
            Ok(Vec::from_iter(is_unchanged.then_some(Event::MergeCalledOff)))
        })?;
        Ok(true)
    }

    /// Whether nothing of the user's is in the merge's way, and the merge is due to be let through.
    fn is_newly_clear(&mut self, cx: &Context, task: &Task, landing: &Landing) -> Result<bool> {
        let Landing { head, into, .. } = landing;
        // Git can fail while the user is changing the repository. The next pass looks again.
        let looked = cx.repo()?.has_obstacle_to_merge(head, into, cx.main_checkout()?);
        let has_obstacle = looked.unwrap_or_else(|error| {
            tracing::warn!(task = %task.name(), "cannot look at {into}: {}", error.for_log());
            true
        });
        if has_obstacle {
            self.retried.remove(&task.id);
            return Ok(false);
        }
        Ok(self.take_retry(task.id, Instant::now()))
    }

    /// Whether a retry is due at `now`. If so, it counts as made.
    fn take_retry(&mut self, id: TaskId, now: Instant) -> bool {
        let is_due = self.retried.get(&id).is_none_or(|last| now >= *last + LONG_DELAY);
        if is_due {
            self.retried.insert(id, now);
        }
        is_due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_merge_with_no_visible_obstacle_is_retried_at_once_and_then_at_long_intervals() {
        let (mut merges, start) = (ObstructedMerges::default(), Instant::now());
        let retries = [0, 1, 2, 3, 4]
            .map(|halves| merges.take_retry(TaskId(1), start + LONG_DELAY * halves / 2));
        assert_eq!(retries, [true, false, true, false, true]);
    }
}
