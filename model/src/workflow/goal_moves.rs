//! Chooses a goal's next move. The checks, reviews, repairs and merges of its implementers follow
//! the same rules as in any run.
//!
//! A *seat* is the advisor or one implementer. An implementer's *job* runs from an instruction
//! until its task has no action left, or is stuck. The job's end is then *reported* to the advisor.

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
        /// The event at which the implementer's task came to rest. It is recorded, so that the same
        /// job is not reported twice.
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

/// Where an implementer is in its job.
enum Activity {
    Idle,
    Working,
    /// The job has ended, and the advisor has not been told yet.
    Unreported {
        trouble: Option<String>,
    },
}

/// An implementer's seat, with its task and that task's next action.
struct Implementer<'a> {
    seat: &'a Seat,
    step: &'a Step<'a>,
    activity: Activity,
}

impl Implementer<'_> {
    fn is_working(&self) -> bool {
        matches!(self.activity, Activity::Working)
    }

    /// A move that cannot wait, even in a pause: a report that is due, or the end of the goal if
    /// this implementer cannot start.
    fn urgent_move(&self) -> Option<GoalMove> {
        let Self { seat, step, activity } = self;
        if let Action::Ask(why) = &step.action
            && step.task.phase == Phase::Planned
        {
            return Some(seat_lost(format!("{seat} cannot start: {why}")));
        }
        let Activity::Unreported { trouble } = activity else { return None };
        let (seat, trouble) = ((*seat).clone(), trouble.clone());
        Some(GoalMove::Report { seat, rest: step.task.last_rest, trouble })
    }
}

impl Goal {
    /// The next action of the advisor's task. `steps` holds the implementers' own actions.
    pub fn next_move(&self, advisor: &Task, steps: &[Step], now: Timestamp) -> Action {
        let mut implementers = Vec::new();
        for seat in &self.terms.implementers {
            let Some(implementer) = self.find_implementer(seat, steps) else {
                return Action::Goal(seat_lost(format!("{seat} has been retired")));
            };
            if let Some(urgent) = implementer.urgent_move() {
                return Action::Goal(urgent);
            }
            implementers.push(implementer);
        }
        if self.is_paused() {
            return Action::Wait;
        }
        let is_outstanding =
            implementers.iter().any(|it| it.is_working() || self.would_wake(it.seat));
        if let AdvisorState::Replied(reply) = self.advisor {
            return Action::Goal(GoalMove::HandleReply { reply, is_outstanding });
        }
        if let Some(ending) = self.timeout(advisor, &implementers, now) {
            return Action::Goal(GoalMove::End(ending));
        }
        if let Some(action) = self.advisor_worker_action(advisor) {
            return action;
        }
        if let Some(delivery) = implementers.iter().find_map(|it| self.delivery_to(it)) {
            return Action::Goal(delivery);
        }
        self.advisor_exchange_action(is_outstanding)
    }

    /// Restricts an implementer's own action to what the goal allows now.
    pub fn restrict_action(&self, implementer: &Task, action: Action) -> Action {
        if !self.is_live() || !self.has_messaged(implementer.name()) {
            return Action::Nothing;
        }
        // An implementer keeps its worker and its conversation for the next instruction.
        if matches!(action, Action::Settle | Action::Retire) {
            return Action::Nothing;
        }
        // The goal's branch must not move while the operator is looking at it.
        if action.is_actionable() && self.is_paused() {
            return Action::Wait;
        }
        action
    }

    /// Finds the seat's task among `steps`. `None` if that task has been retired.
    fn find_implementer<'a>(&self, seat: &'a Seat, steps: &'a [Step]) -> Option<Implementer<'a>> {
        let name = self.task_name(seat);
        let step = steps
            .iter()
            .find(|step| *step.task.name() == name && step.task.retirement().is_none())?;
        Some(Implementer { seat, step, activity: self.activity(seat, step) })
    }

    fn activity(&self, seat: &Seat, step: &Step) -> Activity {
        let Some(last_reported) = self.reported.get(seat) else { return Activity::Idle };
        let trouble = match &step.action {
            Action::Nothing if !step.is_under_way => None,
            Action::Ask(why) if step.task.is_left_to_advisor() => Some(why.clone()),
            _ => return Activity::Working,
        };
        if step.task.last_rest > *last_reported {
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
        // `PeerBusy` is the outcome for a seat whose pane takes no message, as with a draft in it.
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
        let give_up = || Action::Goal(seat_lost(format!("the advisor cannot go on: {summary}")));
        if state == State::Failed {
            return Some(give_up());
        }
        let is_asked = self.advisor == AdvisorState::Asked;
        if state == State::Limited && is_asked && !advisor.awaits_quota() {
            return Some(Action::Goal(GoalMove::Pause(summary)));
        }
        let needs_worker = is_asked || !advisor.messages.queue.is_empty();
        if !needs_worker || advisor.live_worker().is_some() {
            return None;
        }
        Some(if advisor.may_be_launched_again() { Action::Resume } else { give_up() })
    }

    /// The delivery of the messages that an implementer can take now, if there are any.
    fn delivery_to(&self, implementer: &Implementer) -> Option<GoalMove> {
        let &Implementer { seat, step, .. } = implementer;
        let is_working = implementer.is_working();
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
        let deliverable =
            self.pending_for(seat).filter(|pending| pending.is_from_operator || !is_working);
        let messages: Vec<_> = deliverable.map(|pending| pending.message).collect();
        if messages.is_empty() {
            return None;
        }
        Some(GoalMove::Deliver { seat: seat.clone(), messages, is_new_job: !is_working })
    }

    /// Whether the seat has an instruction waiting that the advisor's coming reply could replace.
    fn may_replace_instruction(&self, seat: &Seat) -> bool {
        let is_reply_coming = self.advisor == AdvisorState::Asked || self.can_ask_advisor();
        is_reply_coming && self.pending_for(seat).any(|pending| pending.is_replaceable)
    }

    /// Whether the advisor has a message to answer, and a round left in which to answer it.
    fn can_ask_advisor(&self) -> bool {
        self.would_wake(&Seat::advisor()) && self.has_rounds_left(1)
    }

    /// Gives the advisor its messages, waits, or ends a goal in which nothing more can happen.
    fn advisor_exchange_action(&self, is_outstanding: bool) -> Action {
        let seat = Seat::advisor();
        if self.advisor == AdvisorState::Asked {
            return Action::Wait;
        }
        if self.can_ask_advisor() {
            let messages = self.pending_for(&seat).map(|pending| pending.message).collect();
            return Action::Goal(GoalMove::Deliver { seat, messages, is_new_job: true });
        }
        if is_outstanding {
            return Action::Wait;
        }
        if self.would_wake(&seat) {
            let rounds = text::counted(self.rounds as usize, "round");
            return end(GoalOutcome::Ceiling, format!("it needs more than its {rounds}"));
        }
        if self.advisor == AdvisorState::Finished {
            return Action::Goal(GoalMove::Conclude);
        }
        end(GoalOutcome::InvariantViolated, "no seat is at work, and no message is on its way")
    }
}

/// Ends the goal because one of its seats can no longer be given messages.
fn seat_lost(detail: String) -> GoalMove {
    GoalMove::End(GoalOutcome::TransportFailed.because(detail))
}

fn end(outcome: GoalOutcome, detail: impl Into<String>) -> Action {
    Action::Goal(GoalMove::End(outcome.because(detail)))
}

/// Whether the task's own worker is at work, as opposed to a reviewer, a check or a merge.
fn is_own_worker_busy(task: &Task) -> bool {
    task.phase == Phase::Active && !task.is_at_rest() && task.running_helper().is_none()
}

fn is_delivery_overdue(task: &Task, now: Timestamp) -> bool {
    let waited = now.duration_since(task.since).unsigned_abs();
    task.is_delivery_held() && task.spec.silent_after.is_some_and(|limit| waited >= limit)
}
