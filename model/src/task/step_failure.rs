//! A step that a run has tried several times in vain, such as a start on a full disk.

use serde::{Deserialize, Serialize};

use super::{Event, State, Task};
use crate::base::Cursor;
use crate::worker::WorkerEvent;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StepFailure {
    pub reason: String,
    /// The event that recorded the failure.
    pub event: Cursor,
}

impl Task {
    /// Why a run could not take the task's next step. `None` also if the task's state has more urgent news.
    pub fn step_failure(&self) -> Option<&StepFailure> {
        let failure = self.run.step_failure.as_ref()?;
        let has_other_news =
            matches!(self.state(), State::Waiting | State::Failed | State::Merged | State::Retired);
        (self.is_at_rest() && !has_other_news).then_some(failure)
    }

    pub(super) fn record_step_failure(&mut self, reason: &str, cursor: Cursor) {
        if self.run.step_failure.is_none() {
            self.run.step_failure = Some(StepFailure { reason: reason.into(), event: cursor });
            if self.is_at_rest() {
                self.last_rest = cursor;
            }
        }
    }

    /// Forgets the failure if `event`, which has just been applied, shows that the task has moved on.
    ///
    /// The events that only begin a step do not count. A run that stays keeps trying the step, and
    /// each try would otherwise call the user again.
    pub(super) fn forget_step_failure_after(&mut self, event: &Event) {
        let has_moved_on = match event {
            Event::Planned { .. }
            | Event::Retried
            | Event::MessageQueued(_)
            | Event::SentBack { .. }
            | Event::GaveUp(_)
            | Event::Verified(_)
            | Event::HelperEnded { .. }
            | Event::Picked(_)
            | Event::Synced(_)
            | Event::Shipped(_) => true,
            Event::Landing(_) => !self.is_merging(),
            Event::Worker(_, WorkerEvent::WorkerStarted | WorkerEvent::TurnStarted { .. }) => true,
            _ => false,
        };
        if has_moved_on {
            self.run.step_failure = None;
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::TaskBuilder;
    use crate::testing::fixtures::{commit, helper_job};
    use crate::{Event, Role, TaskId, Urgency};

    fn failed(task: TaskBuilder) -> TaskBuilder {
        task.record(Event::StepFailed("the disk is full".into()))
    }

    #[test]
    fn a_failed_step_calls_the_user_until_the_task_moves_on() {
        let stuck = failed(TaskBuilder::done());
        assert_eq!(stuck.task.summary(), "the disk is full");
        assert_eq!((stuck.task.urgency(), stuck.task.last_rest), (Urgency::Stuck, stuck.cursor));
        for moved in [
            stuck.clone().checked(),
            stuck.clone().send(),
            stuck.clone().record(Event::Retried),
            stuck.record(Event::StepReset),
        ] {
            assert_eq!((moved.task.run.step_failure.clone(), moved.task.alert()), (None, None));
        }
    }

    #[test]
    fn another_try_that_fails_does_not_call_the_user_again() {
        let stuck = failed(TaskBuilder::done());
        assert!(stuck.task.has_new_alert(None, stuck.cursor));
        let reviewing =
            stuck.record(Event::Delegated(helper_job(TaskId(9), Role::Review, commit("a"))));
        assert_eq!(reviewing.task.alert(), None);
        let again = reviewing.record(Event::HelperUndone(TaskId(9)));
        assert!(again.task.alert().is_some() && !again.task.has_new_alert(None, again.cursor));
    }
}
