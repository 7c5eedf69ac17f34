//! Decides which tasks need the user, and in which order tasks are listed.

use super::{Action, AfterMerge};
use crate::base::Cursor;
use crate::landing::Landing;
use crate::task::{State, Task};

/// Identifies one occasion on which a task needs the user, so that each is announced only once.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Alert(State, Cursor);

/// How soon the user should look at a task. The most urgent sorts first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    /// An agent is waiting at a dialog.
    Asking,
    /// The task cannot go on without the user.
    Stuck,
    /// The task is not at rest.
    Moving,
    /// The task is at rest with no alert, and is not merged yet.
    Finished,
    /// The task has not started.
    Planned,
    /// The task is merged or retired.
    Over,
}

impl Task {
    /// Whether the task is stuck until someone acts. That may be a run, which [`Task::alert`] takes
    /// into account.
    pub fn needs_attention(&self) -> bool {
        let state = self.state();
        let is_done_but_held_up = state == State::Done
            && (self.is_obstructed()
                || self.why_helper_was_inconclusive().is_some()
                || self.pr_needs_person());
        let is_stuck = (state.needs_attention() && self.is_at_rest())
            || is_done_but_held_up
            || (self.is_at_rest() && self.retirement().is_none() && self.awaits_acceptance())
            || self.step_failure().is_some()
            || self.silence().is_some();
        is_stuck && !self.is_left_to_advisor()
    }

    /// The occasion on which the task needs the user now. `None` means that the user is not needed.
    pub fn alert(&self) -> Option<Alert> {
        self.needs_user().then(|| Alert(self.state(), self.last_rest))
    }

    /// Whether the event at `cursor` has given the task a new reason to need the user. `earlier` is its alert before that.
    pub fn has_new_alert(&self, earlier: Option<Alert>, cursor: Cursor) -> bool {
        // Each further try of a failed step can end in a new rest, of which the user need not hear.
        self.alert().is_some_and(|alert| Some(alert) != earlier)
            && self.step_failure().is_none_or(|failure| failure.event == cursor)
    }

    pub fn urgency(&self) -> Urgency {
        let state = self.state();
        if state == State::Waiting {
            return Urgency::Asking;
        }
        let has_failed_manual_merge = state == State::Done
            && self.run.settings.is_none()
            && self.merging.landing.as_ref().is_some_and(Landing::has_failed);
        if self.needs_user() || has_failed_manual_merge {
            return Urgency::Stuck;
        }
        if !self.is_at_rest() {
            return Urgency::Moving;
        }
        match state {
            State::Planned => Urgency::Planned,
            State::Merged | State::Retired => Urgency::Over,
            _ => Urgency::Finished,
        }
    }

    fn needs_user(&self) -> bool {
        if self.state() == State::Waiting {
            return true;
        }
        // Whoever aborted the goal, or started the helper or the headless run, already sees the
        // result.
        let is_reported_elsewhere = self.goal.as_ref().is_some_and(|goal| goal.was_aborted())
            || self.spec.helper.is_some()
            || self.spec.is_headless();
        let is_handled_by_run = self.step_failure().is_none() && self.is_handled_by_run();
        !is_reported_elsewhere && self.needs_attention() && !is_handled_by_run
    }

    /// Whether the task's run will start, unpark, resume or repair the task without the user.
    fn is_handled_by_run(&self) -> bool {
        self.ticket_sync.is_ready
            || self.is_being_started_by_run()
            || (self.is_suspended() && self.is_interrupted())
            || (self.run.settings.is_some()
                && matches!(self.own_action(None, AfterMerge::Keep), Action::Repair(_)))
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{TaskBuilder, permission};
    use crate::{Branch, Event, RunSettings, TaskSource};

    #[test]
    fn each_prompt_is_a_new_alert_and_is_more_urgent_than_a_blocked_task() {
        let first = TaskBuilder::working().then(permission("rm"));
        let second = first.clone().then(permission("curl"));
        assert!(first.task.alert().is_some() && first.task.alert() != second.task.alert());
        assert!(
            first.task.urgency()
                < TaskBuilder::working().reply("FLEET_WORKER_BLOCKED: x").task.urgency()
        );
        assert_eq!(TaskBuilder::working().reply("FLEET_WORKER_DONE: x").task.alert(), None);
    }

    #[test]
    fn what_a_run_repairs_by_itself_raises_no_alert() {
        let stopped = TaskBuilder::working().reply("no envelope");
        assert!(stopped.task.alert().is_some());
        let settings = RunSettings::new(TaskSource::Spawned, Branch("main".into()));
        assert_eq!(stopped.record(Event::Enrolled(Box::new(settings))).task.alert(), None);
    }
}
