//! Which tasks need the person, and which of them first.

use super::Action;
use crate::base::Cursor;
use crate::landing::Landing;
use crate::task::{State, Task};

/// One occasion on which a task needs the person. Another occasion compares unequal.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Alert(State, Cursor);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    Asking,
    Stuck,
    Moving,
    Finished,
    Planned,
    Over,
}

impl Task {
    pub fn alert(&self) -> Option<Alert> {
        let is_for_its_run = || {
            self.ticket_sync.is_ready
                || (self.run.settings.is_some()
                    && matches!(self.own_action(None, false), Action::Repair(_)))
        };
        let calls = match self.state() {
            State::Waiting => true,
            // Whoever started these hears how they end.
            _ if self.goal.as_ref().is_some_and(|goal| goal.was_aborted()) => false,
            _ if self.spec.helper.is_some() || self.spec.headless.is_some() => false,
            _ => self.needs_attention() && !is_for_its_run(),
        };
        calls.then(|| Alert(self.state(), self.rested_at))
    }

    pub fn urgency(&self) -> Urgency {
        match self.state() {
            State::Waiting => Urgency::Asking,
            _ if self.alert().is_some() => Urgency::Stuck,
            State::Done
                if self.run.settings.is_none()
                    && self.merging.landing.as_ref().is_some_and(Landing::has_failed) =>
            {
                Urgency::Stuck
            }
            _ if !self.is_at_rest() => Urgency::Moving,
            State::Planned => Urgency::Planned,
            State::Merged | State::Retired => Urgency::Over,
            _ => Urgency::Finished,
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{TaskBuilder, permission};
    use crate::{Branch, Event, RunSettings, TaskSource};

    #[test]
    fn each_prompt_is_a_call_of_its_own_and_comes_before_a_blocked_task() {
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
    fn what_a_run_mends_by_itself_is_no_call() {
        let stopped = TaskBuilder::working().reply("no envelope");
        assert!(stopped.task.alert().is_some());
        let settings = RunSettings::new(TaskSource::Spawned, Branch("main".into()));
        assert_eq!(stopped.record(Event::Enrolled(Box::new(settings))).task.alert(), None);
    }
}
