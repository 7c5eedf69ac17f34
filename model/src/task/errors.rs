//! Turns that end in an error, and when the worker is told to try again.
//!
//! An agent retries a failed request for a few minutes by itself. These rules take over once it has
//! given up. A retry is not a repair, so it costs nothing of the task's repair budget.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Task;
use crate::worker::ErrorCause;

const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_mins(5);

/// The retries of a server error if nobody is expected to watch. Their pauses add up to about six
/// hours, so that a run outlasts an outage in the night.
const RETRIES_UNWATCHED: u32 = 80;
/// The retries of a server error if someone is probably waiting for the task, and would want to
/// hear of it.
const RETRIES_WATCHED: u32 = 3;

/// How many of the latest turns in a row have ended in an error, by its cause.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct ErrorCounts {
    pub server: u32,
    pub other: u32,
}

impl ErrorCounts {
    /// Counts the end of a turn. A turn without an `error` clears the counts.
    pub(super) fn count(&mut self, error: Option<ErrorCause>) {
        match error {
            None => *self = Self::default(),
            Some(ErrorCause::Server) => self.server += 1,
            Some(_) => self.other += 1,
        }
    }
}

impl Task {
    /// Why the latest turn failed. `None` means that it has not ended in an error.
    pub fn error_cause(&self) -> Option<ErrorCause> {
        self.last_end()?.error
    }

    /// Whether the host will tell the worker to try again. No message is delivered meanwhile.
    pub fn awaits_retry(&self) -> bool {
        // A turn that a person started in the pane is left to that person.
        let answers_fleet = self.session.turn.as_ref().is_some_and(|turn| turn.answers.is_some());
        let (retry, allowed) = self.next_retry();
        answers_fleet
            && self.live_worker().is_some_and(|worker| worker.took_a_turn)
            && (1..=allowed).contains(&retry)
            && !self.has_restart_note()
            && !self.needs_fresh_start()
    }

    /// How long the host waits before the next retry. The pause doubles with each error in a row.
    pub fn pause_before_retry(&self) -> Duration {
        let doublings = self.next_retry().0.saturating_sub(1);
        FIRST_PAUSE.saturating_mul(2u32.saturating_pow(doublings)).min(LONGEST_PAUSE)
    }

    /// The summary of a task that awaits a retry.
    pub(super) fn describe_retry(&self) -> String {
        let error = self.last_end().map_or("", |end| &end.summary);
        let (retry, allowed) = self.next_retry();
        format!("retry {retry} of {allowed} is due after {error}")
    }

    /// The number that the next retry of the latest error would have, and how many are allowed.
    fn next_retry(&self) -> (u32, u32) {
        let ErrorCounts { server, other } = self.session.errors;
        let is_unwatched = self.run.settings.is_some()
            || self.goal.is_some()
            || self.spec.helper.is_some()
            || self.spec.agent.is_unattended;
        match (self.error_cause(), is_unwatched) {
            (Some(ErrorCause::Server), true) => (server, RETRIES_UNWATCHED),
            (Some(ErrorCause::Server), false) => (server, RETRIES_WATCHED),
            // Some such errors pass, such as a reply that ran over the limit on its length.
            (Some(ErrorCause::Other), true) => (other, 1),
            _ => (0, 0),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::TaskBuilder;
    use crate::testing::fixtures::*;
    use crate::*;

    fn failure(cause: ErrorCause) -> TurnEnding {
        TurnEnding::Failed { message: "it broke".into(), cause }
    }

    fn retried(builder: TaskBuilder) -> TaskBuilder {
        let note = Event::RestartQueued(builder.task.messages.next);
        builder.record(note).take_message()
    }

    /// Fails turn after turn, and returns the pause before each retry and the task at the end.
    fn fail_until_stopped(builder: TaskBuilder, cause: ErrorCause) -> (Vec<u64>, Task) {
        let mut builder = builder.end_turn(failure(cause));
        let mut pauses = Vec::new();
        while builder.task.awaits_retry() {
            assert_eq!(builder.task.state(), State::Running);
            assert!(!builder.task.is_between_turns());
            pauses.push(builder.task.pause_before_retry().as_secs());
            builder = retried(builder).end_turn(failure(cause));
        }
        (pauses, builder.task)
    }

    #[test]
    fn a_server_error_is_retried_ever_more_slowly_and_spends_no_repair() {
        let in_run = TaskBuilder::working().in_run(plan_settings());
        let (pauses, task) = fail_until_stopped(in_run, ErrorCause::Server);
        assert_eq!(pauses[..10], [2, 4, 8, 16, 32, 64, 128, 256, 300, 300]);
        assert_eq!(pauses.iter().sum::<u64>() / 3600, 6);
        assert_eq!(task.run.budget, RepairBudget::default());
        assert_eq!(task.messages.unfinished, Some(MessageId::BRIEF));
        assert!(matches!(task.own_action(None, AfterMerge::Keep), Action::Ask(_)));

        assert_eq!(fail_until_stopped(TaskBuilder::working(), ErrorCause::Server).0, [2, 4, 8]);
    }

    #[test]
    fn what_no_retry_can_mend_is_named_and_gets_no_reminder() {
        for (cause, name) in
            [(ErrorCause::SignIn, "sign-in"), (ErrorCause::ContextFull, "context is full")]
        {
            let (pauses, task) =
                fail_until_stopped(TaskBuilder::working().in_run(plan_settings()), cause);
            assert!(pauses.is_empty() && task.summary().contains(name), "{}", task.summary());
            assert!(matches!(task.own_action(None, AfterMerge::Keep), Action::Ask(_)));
        }
    }

    #[test]
    fn a_reply_starts_the_count_again() {
        let failed = TaskBuilder::working().end_turn(failure(ErrorCause::Server));
        let again = retried(failed).reply("FLEET_WORKER_DONE: x").send().take_message();
        assert_eq!(fail_until_stopped(again, ErrorCause::Server).0, [2, 4, 8]);
    }

    #[test]
    fn a_new_message_and_a_resume_have_retries_of_their_own() {
        let mut stopped = TaskBuilder::working().end_turn(failure(ErrorCause::Server));
        while stopped.task.awaits_retry() {
            stopped = retried(stopped).end_turn(failure(ErrorCause::Server));
        }
        for builder in [stopped.clone().send().take_message(), retried(stopped)] {
            assert_eq!(fail_until_stopped(builder, ErrorCause::Server).0, [2, 4, 8]);
        }
    }

    #[test]
    fn another_error_gets_its_one_retry_in_the_middle_of_an_outage() {
        let in_run = TaskBuilder::working().in_run(plan_settings());
        let in_outage = retried(in_run.end_turn(failure(ErrorCause::Server)));
        assert_eq!(fail_until_stopped(in_outage, ErrorCause::Other).0, [2]);
    }

    #[test]
    fn an_outage_that_outlasts_a_runs_reviewer_costs_no_review() {
        let served = TaskBuilder::done().checked().with_helper(Role::Review);
        let reviewer = TaskBuilder::working().end_turn(failure(ErrorCause::Server)).task;
        let in_run = served.clone().in_run(plan_settings()).task;
        assert_eq!(reviewer.missed_deadline(&in_run), Event::HelperUndone(reviewer.id));
        assert!(matches!(reviewer.missed_deadline(&served.task), Event::HelperEnded { .. }));
    }

    #[test]
    fn a_worker_that_vanishes_before_its_retry_is_resumed() {
        let failed = TaskBuilder::working().end_turn(failure(ErrorCause::Server));
        let task = failed.exit(WorkerExit::Vanished).task;
        assert!(task.is_interrupted() && task.needs_restart_note(true));
    }
}
