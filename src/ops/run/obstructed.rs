//! Lets a merge be tried again once the user has moved their files out of its way, or has changed a
//! target that failed the checks by itself.
//!
//! Nothing tells fleet of that, so a run that stays looks at the checkout. A merge runs the checks,
//! so it is not simply repeated until it succeeds.

use std::collections::HashSet;

use fleet_model::{Event, Landing, MergeStage, Task, TaskId};

use crate::error::Result;
use crate::ops::context::Context;
use crate::ops::merge;

#[derive(Default)]
pub(super) struct ObstructedMerges {
    /// The tasks whose merge has been let through again, with no obstacle seen since. If such a
    /// merge is obstructed once more, the cause is one that fleet cannot watch.
    retried: HashSet<TaskId>,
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

    /// Whether nothing of the user's is in the merge's way, and the merge has not been let through since
    /// something last was.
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
        Ok(self.retried.insert(task.id))
    }
}
