//! Chooses a goal's next move. The checks, reviews, repairs and merges of its implementers follow
//! the same rules as in any run.

use jiff::Timestamp;

use super::Action;
use super::schedule::Step;
use crate::base::{Cursor, text};
use crate::goal::{AdvisorState, Goal, GoalEnding, GoalOutcome, Seat};
use crate::task::{Phase, State, Task};

/// A step that a goal's driver takes for the goal as a whole.
#[derive(Debug, Clone, PartialEq)]
pub enum GoalMove {
    /// Act on the advisor's reply.
    HandleReply {
        /// The event that holds the reply.
        reply: Cursor,
        /// Whether an implementer is at work, or has an instruction waiting.
        is_outstanding: bool,
    },
    /// Tell the advisor how an implementer's job has ended.
    Report {
        seat: Seat,
        /// The implementer's `rested_at`, which identifies what is being reported.
        rest: Cursor,
        /// Why the work is stuck. `None` means that the task has no action left.
        trouble: Option<String>,
    },
    /// Give a seat these waiting messages.
    Deliver {
        seat: Seat,
        messages: Vec<Cursor>,
        /// Whether the seat is idle, with all its earlier work reported.
        is_new_job: bool,
    },
    /// Pause the goal, because the advisor has stopped for this reason and will not go on by
    /// itself.
    Pause(String),
    /// Run the checks on the goal's branch, and end the goal according to their result.
    Conclude,
    End(GoalEnding),
}

enum Activity {
    Idle,
    Working,
    /// The implementer's job has ended, and the advisor has not been told yet.
    Unreported {
        trouble: Option<String>,
    },
}

/// An implementer that has nothing to report.
struct Implementer<'a> {
    seat: &'a Seat,
    step: &'a Step<'a>,
    is_working: bool,
}

impl Goal {
    /// The next action of the advisor's task. `steps` holds the implementers' own actions.
    pub fn next_move(&self, advisor: &Task, steps: &[Step], now: Timestamp) -> Action {
        let implementers = match self.implementers(steps) {
            Ok(implementers) => implementers,
            Err(urgent) => return Action::Direct(urgent),
        };
        if self.is_paused() {
            return Action::Wait;
        }
        let is_outstanding =
            implementers.iter().any(|it| it.is_working || self.would_wake(it.seat));
        if let AdvisorState::Replied(reply) = self.advisor {
            return Action::Direct(GoalMove::HandleReply { reply, is_outstanding });
        }
        if let Some(ending) = self.timeout(advisor, &implementers, now) {
            return Action::Direct(GoalMove::End(ending));
        }
        if let Some(action) = self.advisor_worker_action(advisor) {
            return action;
        }
        if let Some(delivery) = implementers.iter().find_map(|it| self.delivery_to(it)) {
            return Action::Direct(delivery);
        }
        self.advisor_exchange_action(is_outstanding)
    }

    /// Restricts an implementer's own action to what the goal allows now.
    pub fn restrict_action(&self, implementer: &Task, action: Action) -> Action {
        let has_had_a_message =
            self.reported.keys().any(|seat| seat.task_name() == *implementer.name());
        if !self.is_live() || !has_had_a_message {
            return Action::Nothing;
        }
        // An implementer keeps its worker and its conversation for the next instruction.
        if matches!(action, Action::Settle | Action::Retire) {
            return Action::Nothing;
        }
        // The goal's branch must not move while the operator is looking at it.
        if action.is_for_fleet() && self.is_paused() {
            return Action::Wait;
        }
        action
    }

    /// Pairs each implementer's seat with its step. The error is a move that comes before all
    /// others, even in a pause: a report that is due, or the end of a goal that has lost a seat.
    fn implementers<'a>(&'a self, steps: &'a [Step]) -> Result<Vec<Implementer<'a>>, GoalMove> {
        let lost_seat =
            |detail: String| GoalMove::End(GoalOutcome::TransportFailed.because(detail));
        let mut implementers = Vec::new();
        for seat in &self.terms.implementers {
            let name = seat.task_name();
            let step = steps
                .iter()
                .find(|step| *step.task.name() == name && step.task.retirement().is_none())
                .ok_or_else(|| lost_seat(format!("{seat} has been retired")))?;
            if let Action::Ask(why) = &step.action
                && step.task.phase == Phase::Planned
            {
                return Err(lost_seat(format!("{seat} cannot start: {why}")));
            }
            let is_working = match self.activity(seat, step) {
                Activity::Idle => false,
                Activity::Working => true,
                Activity::Unreported { trouble } => {
                    let rest = step.task.rested_at;
                    return Err(GoalMove::Report { seat: seat.clone(), rest, trouble });
                }
            };
            implementers.push(Implementer { seat, step, is_working });
        }
        Ok(implementers)
    }

    fn activity(&self, seat: &Seat, step: &Step) -> Activity {
        let Some(last_reported) = self.reported.get(seat) else { return Activity::Idle };
        let trouble = match &step.action {
            Action::Nothing if !step.is_under_way => None,
            Action::Ask(why) if step.task.is_left_to_advisor() => Some(why.clone()),
            _ => return Activity::Working,
        };
        if step.task.rested_at > *last_reported {
            Activity::Unreported { trouble }
        } else {
            Activity::Idle
        }
    }

    /// The ending for a goal that is past its deadline, or has waited too long for a seat.
    fn timeout(
        &self,
        advisor: &Task,
        implementers: &[Implementer],
        now: Timestamp,
    ) -> Option<GoalEnding> {
        if self.terms.deadline.is_some_and(|deadline| now >= deadline) {
            return Some(GoalOutcome::Ceiling.because("it reached its time limit"));
        }
        let mut tasks = implementers.iter().map(|it| it.step.task).chain([advisor]);
        let task = tasks.find(|task| is_delivery_overdue(task, now))?;
        let detail = format!("{} cannot be given its message: {}", task.name(), task.summary());
        Some(GoalOutcome::PeerBusy.because(detail))
    }

    /// What to do about the advisor's worker. `None` means that the worker needs nothing.
    fn advisor_worker_action(&self, advisor: &Task) -> Option<Action> {
        if advisor.phase == Phase::Planned {
            return Some(Action::Start);
        }
        if advisor.phase != Phase::Active || advisor.accounts.handover.is_some() {
            return Some(Action::Wait);
        }
        let (state, summary) = advisor.worker_state();
        let give_up =
            || end(GoalOutcome::TransportFailed, format!("the advisor cannot go on: {summary}"));
        if state == State::Failed {
            return Some(give_up());
        }
        let is_asked = self.advisor == AdvisorState::Asked;
        if state == State::Limited && is_asked && !advisor.awaits_quota() {
            return Some(Action::Direct(GoalMove::Pause(summary)));
        }
        let needs_worker = is_asked || !advisor.messages.queue.is_empty();
        if !needs_worker || advisor.live_worker().is_some() {
            return None;
        }
        Some(if advisor.may_be_launched_again() { Action::Resume } else { give_up() })
    }

    /// The delivery of the messages that an implementer can take now, if there are any.
    fn delivery_to(&self, implementer: &Implementer) -> Option<GoalMove> {
        let &Implementer { seat, step, is_working } = implementer;
        if step.is_under_way || self.is_seat_paused(seat) || self.may_replace_instruction(seat) {
            return None;
        }
        let is_ready =
            if is_working { is_own_worker_busy(step.task) } else { self.would_wake(seat) };
        if !is_ready {
            return None;
        }
        // During a job only the operator's messages go through. An instruction waits for the
        // report.
        let deliverable = self.pending_for(seat).filter(|pending| pending.overtakes || !is_working);
        let messages: Vec<_> = deliverable.map(|pending| pending.message).collect();
        if messages.is_empty() {
            return None;
        }
        Some(GoalMove::Deliver { seat: seat.clone(), messages, is_new_job: !is_working })
    }

    /// Whether the seat has an instruction waiting that the advisor's coming reply could replace.
    fn may_replace_instruction(&self, seat: &Seat) -> bool {
        let is_reply_coming = self.advisor == AdvisorState::Asked || self.can_ask_advisor();
        is_reply_coming && self.pending_for(seat).any(|pending| pending.is_doubted)
    }

    /// Whether the advisor has a message to answer, and a round left in which to answer it.
    fn can_ask_advisor(&self) -> bool {
        self.would_wake(&Seat::advisor()) && !self.has_spent_rounds(0)
    }

    /// Gives the advisor its messages, waits, or ends a goal in which nothing more can happen.
    fn advisor_exchange_action(&self, is_outstanding: bool) -> Action {
        let seat = Seat::advisor();
        if self.advisor == AdvisorState::Asked {
            return Action::Wait;
        }
        if self.can_ask_advisor() {
            let messages = self.pending_for(&seat).map(|pending| pending.message).collect();
            return Action::Direct(GoalMove::Deliver { seat, messages, is_new_job: true });
        }
        if is_outstanding {
            return Action::Wait;
        }
        if self.would_wake(&seat) {
            let rounds = text::counted(self.rounds as usize, "round");
            return end(GoalOutcome::Ceiling, format!("it needs more than its {rounds}"));
        }
        if self.advisor == AdvisorState::Finished {
            return Action::Direct(GoalMove::Conclude);
        }
        end(GoalOutcome::InvariantViolated, "no seat is at work, and no message is on its way")
    }
}

fn end(outcome: GoalOutcome, detail: impl Into<String>) -> Action {
    Action::Direct(GoalMove::End(outcome.because(detail)))
}

/// Whether the task's own worker is at work, as opposed to a reviewer, a check or a merge.
fn is_own_worker_busy(task: &Task) -> bool {
    task.phase == Phase::Active && !task.is_at_rest() && task.running_helper().is_none()
}

fn is_delivery_overdue(task: &Task, now: Timestamp) -> bool {
    let waited = now.duration_since(task.since).unsigned_abs();
    task.is_delivery_held() && task.spec.silent_after.is_some_and(|limit| waited >= limit)
}
