//! Turns the end of an advisor's turn into the goal's next events.

use jiff::Timestamp;

use super::directive::{self, Directive};
use super::{
    Goal, GoalEvent, GoalMessage, GoalOutcome, Pause, PauseReason, ReplyKind, Seat, Sender, paths,
};
use crate::base::text::{counted, one_line, some_of};
use crate::worker::TurnEnding;

/// After this many useless replies in a row, the goal pauses or ends.
const MAX_USELESS_REPLIES: u32 = 3;

/// Why the advisor is asked for another reply. briefs/advisor.md has the wording for each reason.
#[derive(Debug, Clone, PartialEq)]
pub enum RetryReason {
    /// The reply could not be parsed, for this reason.
    Malformed(String),
    /// The turn ended in this error.
    Error(String),
    /// The advisor said DONE before it signalled the checkpoint with this milestone.
    Checkpoint(String),
    /// The advisor said MILESTONE, but no checkpoint is armed.
    NoCheckpoint,
    /// The advisor said WAIT, but no work is outstanding.
    NothingToWaitFor,
    /// The advisor said DONE or MILESTONE before it had read every report and message.
    NotYet,
}

/// The facts from outside the goal's record that are needed to act on a reply.
pub struct ReplyContext<'a> {
    /// Whether an implementer is at work, or has an instruction waiting.
    pub is_outstanding: bool,
    /// What fleet sees on the goal's branch, which is shown to the operator in a pause.
    pub evidence: Vec<String>,
    pub now: Timestamp,
    /// Writes the message that asks the advisor for another reply.
    pub retry_message: &'a dyn Fn(&RetryReason) -> String,
}

impl Goal {
    /// The events to record now that the advisor's turn has ended in this way.
    pub fn events_for_reply(&self, ending: &TurnEnding, context: ReplyContext) -> Vec<GoalEvent> {
        let handler = ReplyHandler { goal: self, context };
        match ending {
            TurnEnding::Replied(reply) => handler.on_reply(reply),
            TurnEnding::Interrupted => handler.on_interrupt(),
            TurnEnding::Error(error)
            | TurnEnding::Failed { message: error, .. }
            | TurnEnding::Limited { message: error, .. } => handler.on_error(error),
        }
    }
}

struct ReplyHandler<'a> {
    goal: &'a Goal,
    context: ReplyContext<'a>,
}

impl ReplyHandler<'_> {
    fn on_reply(&self, reply: &str) -> Vec<GoalEvent> {
        match directive::parse(reply, &self.goal.terms.implementers) {
            Ok(Directive::Instructions(instructions)) => self.on_instructions(instructions),
            Ok(Directive::Escalate(question)) => understood([GoalEvent::Paused(
                self.pause(PauseReason::AdvisorEscalated, &question),
            )]),
            Ok(Directive::Wait) => self.on_wait(),
            Ok(Directive::Milestone(report)) => self.on_milestone(&report),
            Ok(Directive::Done) => self.on_done(),
            Err(why) => self.ask_again_or_pause(RetryReason::Malformed(why.clone()), &why),
        }
    }

    fn on_interrupt(&self) -> Vec<GoalEvent> {
        let pause = self.pause(PauseReason::TurnIncomplete, "the advisor's turn was interrupted");
        vec![GoalEvent::Paused(pause)]
    }

    fn on_error(&self, error: &str) -> Vec<GoalEvent> {
        let mut events = self.ask_again(RetryReason::Error(error.into()));
        if self.is_out_of_retries() {
            let detail = format!("the advisor's turns end in errors: {}", one_line(error, 400));
            events.push(GoalEvent::Ended(GoalOutcome::TransportFailed.because(detail)));
        }
        events
    }

    fn on_instructions(&self, instructions: Vec<(Seat, String)>) -> Vec<GoalEvent> {
        let mut events = Vec::new();
        for (seat, text) in instructions {
            let pause = self.authority_conflict(&seat, &text);
            let from = Sender::Seat(Seat::advisor());
            events.push(GoalEvent::Said(GoalMessage {
                from,
                to: vec![seat],
                text,
                can_wait: false,
            }));
            events.extend(pause.map(GoalEvent::Paused));
        }
        understood(events)
    }

    fn on_wait(&self) -> Vec<GoalEvent> {
        if self.context.is_outstanding || self.has_unread_messages() {
            return understood([]);
        }
        self.ask_again_or_pause(RetryReason::NothingToWaitFor, "WAIT, with nothing to wait for")
    }

    fn on_milestone(&self, report: &str) -> Vec<GoalEvent> {
        let Some(checkpoint) = self.goal.armed_checkpoint() else {
            let mistake = "MILESTONE, with no checkpoint armed";
            return self.ask_again_or_pause(RetryReason::NoCheckpoint, mistake);
        };
        // An unread message could announce a different checkpoint from the one that is signalled.
        if self.has_unread_messages() {
            return self.defer();
        }
        let mut pause = self.pause(PauseReason::OperatorCheckpoint, report);
        pause.generation = Some(checkpoint.generation);
        let heading = format!("checkpoint {}: {}", checkpoint.generation, checkpoint.milestone);
        pause.evidence.insert(0, heading);
        understood([GoalEvent::Paused(pause)])
    }

    fn on_done(&self) -> Vec<GoalEvent> {
        if let Some(checkpoint) = self.goal.armed_checkpoint() {
            let reason = RetryReason::Checkpoint(checkpoint.milestone.clone());
            // A limit on rounds already stops an advisor that keeps saying DONE, with no pause.
            if self.goal.terms.rounds.is_some() {
                return self.ask_again(reason);
            }
            return self.ask_again_or_pause(reason, "DONE, with a checkpoint armed");
        }
        if self.context.is_outstanding || self.has_unread_messages() {
            return self.defer();
        }
        vec![GoalEvent::Heard(ReplyKind::Finished)]
    }

    /// Sets the reply aside. The advisor is told so together with its next message.
    fn defer(&self) -> Vec<GoalEvent> {
        understood([GoalEvent::to_advisor_later((self.context.retry_message)(
            &RetryReason::NotYet,
        ))])
    }

    /// Counts the reply as useless, and asks the advisor for another.
    fn ask_again(&self, reason: RetryReason) -> Vec<GoalEvent> {
        let request = GoalEvent::to_advisor((self.context.retry_message)(&reason));
        vec![GoalEvent::Heard(ReplyKind::Useless), request]
    }

    /// Asks again, and also pauses the goal if the advisor is out of retries. `mistake` tells the
    /// operator what was wrong with this reply.
    fn ask_again_or_pause(&self, reason: RetryReason, mistake: &str) -> Vec<GoalEvent> {
        let mut events = self.ask_again(reason);
        if self.is_out_of_retries() {
            let detail = format!(
                "the advisor gave {} in a row that could not be acted on; the last: {mistake}",
                counted(MAX_USELESS_REPLIES as usize, "answer")
            );
            events.push(GoalEvent::Paused(self.pause(PauseReason::AdvisorUnclear, &detail)));
        }
        events
    }

    /// Whether a useless reply now is one too many. In the goal's last round this is false, because
    /// the limit on rounds ends the goal anyway.
    fn is_out_of_retries(&self) -> bool {
        self.goal.strikes + 1 >= MAX_USELESS_REPLIES && self.goal.has_rounds_left(2)
    }

    /// Whether the advisor wrote its reply without seeing a message that is waiting for it.
    fn has_unread_messages(&self) -> bool {
        self.goal.would_wake(&Seat::advisor())
    }

    fn pause(&self, reason: PauseReason, detail: &str) -> Pause {
        Pause::new(reason, detail, self.context.evidence.clone(), self.context.now)
    }

    /// The pause for a seat whose instruction names a path that a withheld message names too. The
    /// advisor could be contradicting the operator without knowing it.
    fn authority_conflict(&self, seat: &Seat, instruction: &str) -> Option<Pause> {
        let named = paths::named_in(instruction);
        let is_named = |path: &&String| named.iter().any(|other| paths::overlap(path, other));
        let mut evidence = Vec::new();
        let mut withheld = Vec::new();
        for candidate in &self.goal.withheld {
            let shared: Vec<_> = candidate.paths.iter().filter(is_named).collect();
            if !shared.is_empty() {
                evidence.push(format!("message {} names {}", candidate.message, some_of(&shared)));
                withheld.push(candidate.message);
            }
        }
        if withheld.is_empty() {
            return None;
        }
        evidence.push(format!("the instruction: {}", one_line(instruction, 300)));
        let detail = "an instruction touches what the advisor was not told";
        let pause = Pause::new(PauseReason::AuthorityConflict, detail, evidence, self.context.now);
        Some(Pause { seat: Some(seat.clone()), withheld, ..pause })
    }
}

/// Records the reply as understood, followed by the events that it causes.
fn understood(effects: impl IntoIterator<Item = GoalEvent>) -> Vec<GoalEvent> {
    let mut events = vec![GoalEvent::Heard(ReplyKind::Understood)];
    events.extend(effects);
    events
}
