//! What follows from the end of an advisor's turn.

use jiff::Timestamp;

use super::directive::{self, Directive};
use super::{
    Goal, GoalEvent, GoalMessage, GoalOutcome, Pause, PauseReason, ReplyKind, Seat, Sender, paths,
};
use crate::base::text::{counted, one_line, some_of};
use crate::worker::TurnEnding;

const STRIKES: u32 = 3;

/// Why the advisor is asked again. briefs/advisor.md has the words.
#[derive(Debug, Clone, PartialEq)]
pub enum RetryReason {
    Malformed(String),
    Error(String),
    Checkpoint(String),
    NoCheckpoint,
    NothingToWaitFor,
    NotYet,
}

pub struct ReplyContext<'a> {
    /// An implementer is at work, or has an instruction still to get.
    pub is_outstanding: bool,
    /// What fleet sees of the goal's branch, for a pause.
    pub evidence: Vec<String>,
    pub now: Timestamp,
    pub words: &'a dyn Fn(&RetryReason) -> String,
}

impl Goal {
    pub fn events_for_reply(&self, ending: &TurnEnding, around: ReplyContext) -> Vec<GoalEvent> {
        let ReplyContext { is_outstanding, evidence, now, words } = around;
        let pause = |reason, detail: &str| Pause::new(reason, detail, evidence.clone(), now);
        let understood = |events: Vec<GoalEvent>| {
            [vec![GoalEvent::Heard(ReplyKind::Understood)], events].concat()
        };
        let again = |retry_reason: RetryReason, at_the_last: Option<GoalEvent>| {
            let is_last = self.strikes + 1 >= STRIKES && !self.has_spent_rounds(1);
            [
                GoalEvent::Heard(ReplyKind::Useless),
                GoalEvent::to_advisor(words(&retry_reason), false),
            ]
            .into_iter()
            .chain(at_the_last.filter(|_| is_last))
            .collect()
        };
        let unclear = |last: &str| {
            let detail = format!(
                "the advisor gave {} in a row that could not be acted on; the last: {last}",
                counted(STRIKES as usize, "answer")
            );
            Some(GoalEvent::Paused(pause(PauseReason::AdvisorUnclear, &detail)))
        };
        let reply = match ending {
            TurnEnding::Replied(reply) => reply,
            TurnEnding::Interrupted => {
                return vec![GoalEvent::Paused(pause(
                    PauseReason::TurnIncomplete,
                    "the advisor's turn was interrupted",
                ))];
            }
            TurnEnding::Error(error) | TurnEnding::Limited { message: error, .. } => {
                let ending = GoalOutcome::TransportFailed.because(format!(
                    "the advisor's turns end in errors: {}",
                    one_line(error, 400)
                ));
                return again(RetryReason::Error(error.clone()), Some(GoalEvent::Ended(ending)));
            }
        };
        // It replied without having read this, which could be another checkpoint.
        let has_unread = self.would_wake(&Seat::advisor());
        match (directive::parse(reply, &self.terms.implementers), self.armed()) {
            (Err(why), _) => again(RetryReason::Malformed(why.clone()), unclear(&why)),
            (Ok(Directive::Instructions(instructions)), _) => understood(
                instructions
                    .into_iter()
                    .flat_map(|(seat, text)| self.instruct(seat, text, now))
                    .collect(),
            ),
            (Ok(Directive::Escalate(why)), _) => {
                understood(vec![GoalEvent::Paused(pause(PauseReason::AdvisorEscalated, &why))])
            }
            (Ok(Directive::Wait), _) if is_outstanding || has_unread => understood(Vec::new()),
            (Ok(Directive::Wait), _) => {
                again(RetryReason::NothingToWaitFor, unclear("WAIT, with nothing to wait for"))
            }
            (Ok(Directive::Milestone(_)), None) => {
                again(RetryReason::NoCheckpoint, unclear("MILESTONE, with no checkpoint armed"))
            }
            (Ok(Directive::Milestone(_)), _) if has_unread => {
                understood(vec![GoalEvent::to_advisor(words(&RetryReason::NotYet), true)])
            }
            (Ok(Directive::Milestone(what)), Some(checkpoint)) => {
                let mut pause = Pause {
                    generation: Some(checkpoint.generation),
                    ..pause(PauseReason::OperatorCheckpoint, &what)
                };
                pause.evidence.insert(
                    0,
                    format!("checkpoint {}: {}", checkpoint.generation, checkpoint.milestone),
                );
                understood(vec![GoalEvent::Paused(pause)])
            }
            // A ceiling on rounds is bound enough.
            (Ok(Directive::Done), Some(checkpoint)) => again(
                RetryReason::Checkpoint(checkpoint.milestone.clone()),
                unclear("DONE, with a checkpoint armed").filter(|_| self.terms.rounds.is_none()),
            ),
            (Ok(Directive::Done), None) if is_outstanding || has_unread => {
                understood(vec![GoalEvent::to_advisor(words(&RetryReason::NotYet), true)])
            }
            (Ok(Directive::Done), None) => vec![GoalEvent::Heard(ReplyKind::Finished)],
        }
    }

    fn instruct(&self, seat: Seat, text: String, now: Timestamp) -> Vec<GoalEvent> {
        let (named, mut evidence, mut withheld) = (paths::named_in(&text), Vec::new(), Vec::new());
        for secret in &self.secrets {
            let touched: Vec<_> = secret
                .paths
                .iter()
                .filter(|path| named.iter().any(|other| paths::touch(path, other)))
                .collect();
            if !touched.is_empty() {
                evidence.push(format!("message {} names {}", secret.message, some_of(&touched)));
                withheld.push(secret.message);
            }
        }
        evidence.push(format!("the instruction: {}", one_line(&text, 300)));
        let pause = Pause::new(
            PauseReason::AuthorityConflict,
            "an instruction touches what the advisor was not told",
            evidence,
            now,
        );
        let pause = (!withheld.is_empty())
            .then(|| GoalEvent::Paused(Pause { seat: Some(seat.clone()), withheld, ..pause }));
        [GoalEvent::Said(GoalMessage {
            from: Sender::Seat(Seat::advisor()),
            to: vec![seat],
            text,
            can_wait: false,
        })]
        .into_iter()
        .chain(pause)
        .collect()
    }
}
