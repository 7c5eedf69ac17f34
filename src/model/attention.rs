//! Which tasks need the person, and which of them first.

use super::{Action, Cursor, Landing, State, Task};

/// One occasion on which a task needs the person. Another occasion compares unequal.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Call(State, Cursor);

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
    pub fn call(&self) -> Option<Call> {
        let is_for_its_run = || {
            self.post.is_ready
                || (self.course.is_some()
                    && matches!(self.own_action(None, false), Action::Repair(_)))
        };
        let calls = match self.state() {
            State::Waiting => true,
            // Whoever started these hears how they end.
            _ if self.goal.as_ref().is_some_and(|goal| goal.was_aborted()) => false,
            _ if self.spec.aide.is_some() || self.spec.headless.is_some() => false,
            _ => self.needs_attention() && !is_for_its_run(),
        };
        calls.then(|| Call(self.state(), self.rested_at))
    }

    pub fn urgency(&self) -> Urgency {
        match self.state() {
            State::Waiting => Urgency::Asking,
            _ if self.call().is_some() => Urgency::Stuck,
            State::Done
                if self.course.is_none()
                    && self.landing.as_ref().is_some_and(Landing::is_setback) =>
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
    use crate::model::examples::{Story, permission};
    use crate::model::{Branch, Course, Event, Source};

    #[test]
    fn each_prompt_is_a_call_of_its_own_and_comes_before_a_blocked_task() {
        let first = Story::working().then(permission("rm"));
        let second = first.clone().then(permission("curl"));
        assert!(first.task.call().is_some() && first.task.call() != second.task.call());
        assert!(
            first.task.urgency() < Story::working().reply("FLEET_WORKER_BLOCKED: x").task.urgency()
        );
        assert_eq!(Story::working().reply("FLEET_WORKER_DONE: x").task.call(), None);
    }

    #[test]
    fn what_a_run_mends_by_itself_is_no_call() {
        let stopped = Story::working().reply("no envelope");
        assert!(stopped.task.call().is_some());
        let course = Course::new(Source::Spawned, Branch("main".into()));
        assert_eq!(stopped.record(Event::Enrolled(Box::new(course))).task.call(), None);
    }
}
