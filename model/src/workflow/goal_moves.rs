//! A goal's next move. Its implementers' checks, reviews, repairs and merges follow the rules of any run.

use jiff::Timestamp;

use super::Action;
use super::schedule::Step;
use crate::base::{Cursor, text};
use crate::goal::{AdvisorState, Goal, GoalEnding, GoalOutcome, Seat};
use crate::task::{Phase, State, Task};

#[derive(Debug, Clone, PartialEq)]
pub enum GoalMove {
    Hear {
        reply: Cursor,
        is_outstanding: bool,
    },
    /// `trouble` is why the run cannot take its work further.
    Report {
        seat: Seat,
        rest: Cursor,
        trouble: Option<String>,
    },
    /// With `is_new_job`, the seat is idle and all that it did is reported.
    Deliver {
        seat: Seat,
        messages: Vec<Cursor>,
        is_new_job: bool,
    },
    /// The advisor's worker has stopped, for this reason, and will not go on by itself.
    Pause(String),
    /// Runs the checks on the branch, and ends the goal on their result.
    Conclude,
    End(GoalEnding),
}

enum Doing {
    Nothing,
    Working,
    ToReport(GoalMove),
}

impl Goal {
    /// The advisor's action. `steps` has the implementers' own.
    pub fn next_move(&self, advisor: &Task, steps: &[Step], now: Timestamp) -> Action {
        let end = |outcome: GoalOutcome, detail: String| {
            Action::Direct(GoalMove::End(outcome.because(detail)))
        };
        let mut seats = Vec::new();
        for seat in &self.terms.implementers {
            let name = seat.task_name();
            let Some(step) = steps
                .iter()
                .find(|step| *step.task.name() == name && step.task.retirement().is_none())
            else {
                return end(GoalOutcome::TransportFailed, format!("{seat} has been retired"));
            };
            match (&step.action, self.doing(seat, step)) {
                (Action::Ask(why), _) if step.task.phase == Phase::Planned => {
                    return end(
                        GoalOutcome::TransportFailed,
                        format!("{seat} cannot start: {why}"),
                    );
                }
                (_, Doing::ToReport(report)) => return Action::Direct(report),
                (_, doing) => seats.push((seat, step, matches!(doing, Doing::Working))),
            }
        }
        let is_working = seats.iter().any(|(.., is_working)| *is_working);
        let is_outstanding =
            is_working || self.terms.implementers.iter().any(|seat| self.would_wake(seat));
        let mut tasks = seats.iter().map(|(_, step, _)| step.task).chain([advisor]);
        if self.is_paused() {
            return Action::Wait;
        } else if let AdvisorState::Replied(reply) = self.advisor {
            return Action::Direct(GoalMove::Hear { reply, is_outstanding });
        } else if self.terms.deadline.is_some_and(|deadline| now >= deadline) {
            return end(GoalOutcome::Ceiling, "its minutes are spent".into());
        } else if let Some(task) = tasks.find(|task| task.has_refused_mail_too_long(now)) {
            return end(
                GoalOutcome::PeerBusy,
                format!("{} takes no message: {}", task.name(), task.summary()),
            );
        } else if let Some(action) = self.for_advisors_worker(advisor) {
            return action;
        }
        for (seat, step, is_working) in &seats {
            let may_be_replaced = self.mail_for(seat).any(|pending| pending.is_doubted)
                && (self.advisor == AdvisorState::Asked
                    || (self.would_wake(&Seat::advisor()) && !self.has_spent_rounds(0)));
            let is_held = may_be_replaced
                || self.pauses.iter().any(|pause| pause.seat.as_ref() == Some(seat));
            // The operator's word follows the turn in hand; an instruction waits for the report.
            let can_take = step.task.phase == Phase::Active
                && !step.task.is_at_rest()
                && step.task.running_helper().is_none();
            let pending_messages = self.mail_for(seat).filter(|pending| {
                if *is_working { pending.overtakes && can_take } else { self.would_wake(seat) }
            });
            let messages: Vec<_> = pending_messages.map(|pending| pending.message).collect();
            if !is_held && !step.is_under_way && !messages.is_empty() {
                return Action::Direct(GoalMove::Deliver {
                    seat: (*seat).clone(),
                    messages,
                    is_new_job: !is_working,
                });
            }
        }
        let seat = Seat::advisor();
        match (self.advisor, self.would_wake(&seat)) {
            (AdvisorState::Asked, _) => Action::Wait,
            (_, true) if !self.has_spent_rounds(0) => Action::Direct(GoalMove::Deliver {
                messages: self.mail_for(&seat).map(|it| it.message).collect(),
                seat,
                is_new_job: true,
            }),
            _ if is_outstanding => Action::Wait,
            (_, true) => end(
                GoalOutcome::Ceiling,
                format!("it needs more than its {}", text::counted(self.rounds as usize, "round")),
            ),
            (AdvisorState::Finished, _) => Action::Direct(GoalMove::Conclude),
            _ => end(
                GoalOutcome::InvariantViolated,
                "no seat is at work, and no message is on its way".into(),
            ),
        }
    }

    /// What an implementer may do of its own action. A pause holds the branch still.
    pub fn allows(&self, implementer: &Task, action: Action) -> Action {
        let has_mail = self.reported.keys().any(|seat| seat.task_name() == *implementer.name());
        match action {
            _ if !self.is_live() || !has_mail => Action::Nothing,
            // It keeps its conversation for the next instruction.
            Action::Settle | Action::Retire => Action::Nothing,
            action if action.is_for_fleet() && self.is_paused() => Action::Wait,
            action => action,
        }
    }

    fn doing(&self, seat: &Seat, Step { task, action, is_under_way }: &Step) -> Doing {
        let Some(reported) = self.reported.get(seat) else { return Doing::Nothing };
        let needs_person = !task.is_left_to_advisor();
        let trouble = match action {
            Action::Nothing if !is_under_way => None,
            Action::Ask(why) if !needs_person => Some(why.clone()),
            _ => return Doing::Working,
        };
        match task.rested_at > *reported {
            true => Doing::ToReport(GoalMove::Report {
                seat: seat.clone(),
                rest: task.rested_at,
                trouble,
            }),
            false => Doing::Nothing,
        }
    }

    fn for_advisors_worker(&self, advisor: &Task) -> Option<Action> {
        let (state, summary) = advisor.worker_state();
        let failed = || {
            Action::Direct(GoalMove::End(
                GoalOutcome::TransportFailed
                    .because(format!("the advisor cannot go on: {summary}")),
            ))
        };
        let is_owed_a_turn = advisor.live_worker().is_none()
            && (self.advisor == AdvisorState::Asked || !advisor.messages.queue.is_empty());
        Some(match state {
            _ if advisor.phase == Phase::Planned => Action::Start,
            _ if advisor.phase != Phase::Active || advisor.accounts.handover.is_some() => {
                Action::Wait
            }
            State::Failed => failed(),
            State::Limited if self.advisor == AdvisorState::Asked && !advisor.awaits_quota() => {
                Action::Direct(GoalMove::Pause(summary))
            }
            _ if is_owed_a_turn && advisor.may_be_launched_again() => Action::Resume,
            _ if is_owed_a_turn => failed(),
            _ => return None,
        })
    }
}

impl Task {
    fn has_refused_mail_too_long(&self, now: Timestamp) -> bool {
        let waited = now.duration_since(self.since).unsigned_abs();
        self.is_refusing_mail() && self.spec.silent_after.is_some_and(|limit| waited >= limit)
    }
}
