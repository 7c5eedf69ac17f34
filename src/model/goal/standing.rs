//! How a goal shows in the table: through its advisor's state and summary.

use super::{Goal, Outcome, Pause};
use crate::model::{Source, State, Task};

impl Pause {
    pub fn describe(&self) -> String {
        let seat = self.seat.as_ref().map(|seat| format!(" for {seat}")).unwrap_or_default();
        let evidence = if self.evidence.is_empty() {
            String::new()
        } else {
            format!(" ({})", self.evidence.join("; "))
        };
        format!("{}{seat}: {}{evidence}", self.reason, self.detail)
    }
}

impl Goal {
    /// `own` is how the advisor's worker stands, and `is_idle` whether that is only the end of a turn.
    pub(in crate::model) fn standing(
        &self,
        own: (State, String),
        is_idle: bool,
    ) -> (State, String) {
        match (&self.ending, self.pauses.first(), own.0) {
            (Some(ending), ..) if ending.reason == Outcome::Done => {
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
        self.course.as_ref().is_some_and(|course| course.source == Source::Goal)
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
}
