//! How a goal shows in its advisor's and its implementers' tasks.

use super::{Event, State, Task, TaskSource};
use crate::base::Cursor;
use crate::goal::{Goal, GoalEvent, GoalOutcome};

impl Goal {
    /// `own` is how the advisor's worker stands, and `is_idle` whether that is only the end of a turn.
    pub(crate) fn state_and_summary(&self, own: (State, String), is_idle: bool) -> (State, String) {
        match (&self.ending, self.pauses.first(), own.0) {
            (Some(ending), ..) if ending.reason == GoalOutcome::Done => {
                (State::Done, ending.detail.clone())
            }
            (Some(ending), ..) => (State::Failed, format!("{}: {}", ending.reason, ending.detail)),
            (.., State::Waiting) => own,
            _ if self.is_abandoned => {
                (State::Lost, "its goal is abandoned: the driver has died".into())
            }
            (_, Some(pause), state)
                if is_idle || matches!(state, State::Running) || pause.seat.is_none() =>
            {
                (State::Blocked, format!("paused, {}", pause.describe()))
            }
            _ if is_idle => (
                State::Running,
                format!("directing, after round {}: {}", self.rounds, self.terms.title),
            ),
            _ => own,
        }
    }
}

impl Task {
    pub fn live_goal(&self) -> Option<&Goal> {
        self.goal.as_deref().filter(|goal| goal.is_live())
    }

    pub fn is_implementer(&self) -> bool {
        self.run.settings.as_ref().is_some_and(|settings| settings.source == TaskSource::Goal)
    }

    pub fn is_of_goal(&self) -> bool {
        self.goal.is_some() || self.is_implementer()
    }

    /// An implementer's rests are its advisor's business, except where only a person can help.
    pub fn is_left_to_advisor(&self) -> bool {
        self.is_implementer()
            && self.state() != State::Waiting
            && self.silence().is_none()
            && !self.is_refusing_mail()
    }

    /// As when a person has left a draft in its prompt.
    pub(crate) fn is_refusing_mail(&self) -> bool {
        self.live_worker().is_some_and(|worker| worker.held.is_some())
            && self.state() == State::Stopped
    }

    pub(crate) fn keep_goal(&mut self, event: &Event, cursor: Cursor) {
        if let (Event::Goal(GoalEvent::Begun(terms)), None) = (event, &self.goal) {
            self.goal = Some(Box::new(Goal::new(terms.clone())));
        }
        // A reply to an earlier message, or one that a limit cut short, is not the one that is awaited.
        let has_replied = self.answer().is_ok_and(|end| end.event == Some(cursor))
            && !self.has_hit_limit()
            && !self.needs_fresh_start();
        let Some(goal) = &mut self.goal else { return };
        self.spec.agent.is_read_only = true;
        match event {
            Event::Goal(event) => goal.apply(event, cursor),
            Event::Retired => goal.apply(
                &GoalEvent::Ended(GoalOutcome::Aborted.because("its advisor was retired")),
                cursor,
            ),
            _ if has_replied => goal.note_turn_end(cursor),
            _ => {}
        }
    }
}
