//! How a goal affects the tasks of its advisor and its implementers.

use super::{Event, State, Task, TaskSource};
use crate::base::Cursor;
use crate::goal::{Goal, GoalEvent, GoalOutcome};

impl Task {
    /// The goal that this task advises, unless that goal has ended.
    pub fn live_goal(&self) -> Option<&Goal> {
        self.goal.as_deref().filter(|goal| goal.is_live())
    }

    pub fn is_implementer(&self) -> bool {
        self.run.settings.as_ref().is_some_and(|settings| settings.source == TaskSource::Goal)
    }

    /// Whether the task is a goal's advisor or one of its implementers.
    pub fn belongs_to_goal(&self) -> bool {
        self.goal.is_some() || self.is_implementer()
    }

    /// Whether the task is an implementer whose stops are reported to the advisor instead of the
    /// user. A dialog, a silent worker and a held message are exceptions, since they need a person.
    pub fn is_left_to_advisor(&self) -> bool {
        self.is_implementer()
            && self.state() != State::Waiting
            && self.silence().is_none()
            && !self.is_delivery_held()
    }

    pub(super) fn advisor_state(&self, goal: &Goal) -> (State, String) {
        let worker = self.worker_state();
        let is_idle = matches!(worker.0, State::Stopped | State::Done | State::Blocked)
            && self.messages.queue.is_empty();
        goal.state_and_summary(worker, is_idle)
    }

    /// Brings the goal up to date with an event of its advisor's task. Other tasks are not changed.
    pub(super) fn update_goal(&mut self, event: &Event, cursor: Cursor) {
        if let (Event::Goal(GoalEvent::Begun(terms)), None) = (event, &self.goal) {
            self.goal = Some(Box::new(Goal::new(terms.clone())));
        }
        // The goal awaits the answer to its latest message. A turn that a usage limit, a server error
        // or a refused conversation cut short will be run again, so it is not that answer.
        let has_replied = self.answer().is_ok_and(|end| end.event == Some(cursor))
            && !self.has_hit_limit()
            && !self.awaits_retry()
            && !self.needs_fresh_start();
        let Some(goal) = &mut self.goal else { return };
        self.spec.agent.is_read_only = true;
        if let Event::Goal(event) = event {
            goal.apply(event, cursor);
        } else if *event == Event::Retired {
            let ending = GoalOutcome::Aborted.because("its advisor was retired");
            goal.apply(&GoalEvent::Ended(ending), cursor);
        } else if has_replied {
            goal.note_turn_end(cursor);
        }
    }
}

impl Goal {
    /// The state and summary of the advisor's task, given those of its `worker`. `is_idle` says
    /// that the worker is merely between turns, which is normal for an advisor.
    pub(super) fn state_and_summary(
        &self,
        worker: (State, String),
        is_idle: bool,
    ) -> (State, String) {
        if let Some(ending) = &self.ending {
            return match ending.reason {
                GoalOutcome::Done => (State::Done, ending.detail.clone()),
                reason => (State::Failed, format!("{reason}: {}", ending.detail)),
            };
        }
        if worker.0 == State::Waiting {
            return worker;
        }
        if self.is_abandoned {
            return (State::Lost, "its goal is abandoned: the driver has died".into());
        }
        // A pause of a single seat does not hide a problem with the advisor's own worker.
        let is_worker_healthy = is_idle || worker.0 == State::Running;
        if let Some(pause) = self.pauses.first()
            && (pause.seat.is_none() || is_worker_healthy)
        {
            return (State::Blocked, format!("paused, {}", pause.describe()));
        }
        if is_idle {
            let summary = format!("directing, after round {}: {}", self.rounds, self.terms.title);
            return (State::Running, summary);
        }
        worker
    }
}
