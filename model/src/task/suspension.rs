//! What becomes of a task when its run reaches a limit while an agent is at work on it.

use super::{State, Task};
use crate::worker::TurnOutcome;

impl Task {
    /// Whether a run has ended the worker with work in hand, and no worker has been launched since.
    pub fn is_suspended(&self) -> bool {
        self.run.is_resume_due && self.live_worker().is_none()
    }

    /// Whether the task's own agent is working, or will go on by itself after a usage limit.
    pub fn is_worker_busy(&self) -> bool {
        self.live_worker().is_some()
            && (self.worker_state().0 == State::Running || self.awaits_quota())
    }

    /// Forgets the running helper's job and the worker's launch, so that neither counts against the
    /// task's budget.
    pub(super) fn suspend(&mut self) {
        self.helpers.latest.take_if(|job| job.end.is_none());
        // A worker that has given its result is busy only with something that it left running.
        let has_result = self
            .answer()
            .is_ok_and(|end| matches!(end.outcome, TurnOutcome::Done | TurnOutcome::Blocked));
        if self.is_worker_busy() && !has_result {
            self.run.is_resume_due = true;
            self.run.budget.launches = 0;
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::TaskBuilder;
    use crate::testing::fixtures::*;
    use crate::*;

    fn suspended(builder: TaskBuilder) -> TaskBuilder {
        builder.in_run(plan_settings()).record(Event::Suspended).exit(WorkerExit::Settled)
    }

    fn action(builder: &TaskBuilder) -> Action {
        builder.task.own_action(Some(&head()), AfterMerge::Keep)
    }

    fn with_background_work(reply: &str) -> TaskBuilder {
        TaskBuilder::working().then(WorkerEvent::TurnEnded {
            turn: TurnId(1),
            ending: TurnEnding::Replied(reply.into()),
            background: Some("a server".into()),
        })
    }

    #[test]
    fn the_next_run_goes_on_where_the_limit_stopped_the_task() {
        let reviewing = TaskBuilder::done().checked().with_helper(Role::Review);
        for (description, builder, expected) in [
            ("starting", TaskBuilder::started(), Action::Resume),
            ("in mid-turn", TaskBuilder::working(), Action::Resume),
            ("waiting for quota", TaskBuilder::working().end_turn(usage_limit()), Action::Resume),
            ("waiting for its tests", with_background_work("They are running."), Action::Resume),
            (
                "done, with a server up",
                with_background_work("FLEET_WORKER_DONE: x"),
                Action::Verify,
            ),
            ("in review", reviewing, Action::Review),
        ] {
            let stopped = suspended(builder);
            assert_eq!(action(&stopped), expected, "{description}");
            assert_eq!(stopped.task.run.budget, RepairBudget::default(), "{description}");
            assert_eq!(stopped.task.alert(), None, "{description}");
            let has_message =
                !stopped.task.messages.queue.is_empty() || stopped.task.needs_restart_note(true);
            assert_eq!(has_message, expected == Action::Resume, "{description}");
        }
    }

    #[test]
    fn a_reply_that_comes_just_before_the_end_counts() {
        let replied = TaskBuilder::working().record(Event::Suspended).reply("FLEET_WORKER_DONE: x");
        assert_eq!(action(&replied.exit(WorkerExit::Settled)), Action::Verify);
    }

    #[test]
    fn one_long_turn_can_be_stopped_any_number_of_times() {
        let mut builder = suspended(TaskBuilder::working());
        for _ in 0..5 {
            let note = Event::RestartQueued(builder.task.messages.next);
            let launching = Event::Launching(builder.task.next_worker());
            let resumed = builder.record(note).record(launching).then(WorkerEvent::WorkerStarted);
            builder = suspended(resumed.take_message());
            assert_eq!(action(&builder), Action::Resume);
        }
    }
}
