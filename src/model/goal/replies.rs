//! What follows from the end of an advisor's turn.

use jiff::Timestamp;

use super::directive::{self, Directive};
use super::{Goal, GoalEvent, Heard, Message, Outcome, Party, Pause, Reason, Seat, paths};
use crate::model::Ending as TurnEnding;
use crate::text::{counted, one_line, some_of};

const STRIKES: u32 = 3;

/// Why the advisor is asked again. briefs/advisor.md has the words.
#[derive(Debug, Clone, PartialEq)]
pub enum Retort {
    Malformed(String),
    Error(String),
    Checkpoint(String),
    NoCheckpoint,
    NothingToWaitFor,
    NotYet,
}

pub struct Circumstances<'a> {
    /// An implementer is at work, or has an instruction still to get.
    pub is_outstanding: bool,
    /// What fleet sees of the goal's branch, for a pause.
    pub evidence: Vec<String>,
    pub now: Timestamp,
    pub words: &'a dyn Fn(&Retort) -> String,
}

impl Goal {
    pub fn hear(&self, ending: &TurnEnding, around: Circumstances) -> Vec<GoalEvent> {
        let Circumstances { is_outstanding, evidence, now, words } = around;
        let pause = |reason, detail: &str| Pause::new(reason, detail, evidence.clone(), now);
        let understood =
            |events: Vec<GoalEvent>| [vec![GoalEvent::Heard(Heard::Understood)], events].concat();
        let again = |retort: Retort, at_the_last: Option<GoalEvent>| {
            let is_last = self.strikes + 1 >= STRIKES && !self.has_spent_rounds(1);
            [GoalEvent::Heard(Heard::Useless), GoalEvent::to_advisor(words(&retort), false)]
                .into_iter()
                .chain(at_the_last.filter(|_| is_last))
                .collect()
        };
        let unclear = |last: &str| {
            let detail = format!(
                "the advisor gave {} in a row that could not be acted on; the last: {last}",
                counted(STRIKES as usize, "answer")
            );
            Some(GoalEvent::Paused(pause(Reason::AdvisorUnclear, &detail)))
        };
        let reply = match ending {
            TurnEnding::Replied(reply) => reply,
            TurnEnding::Interrupted => {
                return vec![GoalEvent::Paused(pause(
                    Reason::TurnIncomplete,
                    "the advisor's turn was interrupted",
                ))];
            }
            TurnEnding::Error(error) | TurnEnding::Limited { message: error, .. } => {
                let ending = Outcome::TransportFailed.because(format!(
                    "the advisor's turns end in errors: {}",
                    one_line(error, 400)
                ));
                return again(Retort::Error(error.clone()), Some(GoalEvent::Ended(ending)));
            }
        };
        // It replied without having read this, which could be another checkpoint.
        let has_unread = self.would_wake(&Seat::advisor());
        match (directive::parse(reply, &self.terms.implementers), self.armed()) {
            (Err(why), _) => again(Retort::Malformed(why.clone()), unclear(&why)),
            (Ok(Directive::Instructions(instructions)), _) => understood(
                instructions
                    .into_iter()
                    .flat_map(|(seat, text)| self.instruct(seat, text, now))
                    .collect(),
            ),
            (Ok(Directive::Escalate(why)), _) => {
                understood(vec![GoalEvent::Paused(pause(Reason::AdvisorEscalated, &why))])
            }
            (Ok(Directive::Wait), _) if is_outstanding || has_unread => understood(Vec::new()),
            (Ok(Directive::Wait), _) => {
                again(Retort::NothingToWaitFor, unclear("WAIT, with nothing to wait for"))
            }
            (Ok(Directive::Milestone(_)), None) => {
                again(Retort::NoCheckpoint, unclear("MILESTONE, with no checkpoint armed"))
            }
            (Ok(Directive::Milestone(_)), _) if has_unread => {
                understood(vec![GoalEvent::to_advisor(words(&Retort::NotYet), true)])
            }
            (Ok(Directive::Milestone(what)), Some(checkpoint)) => {
                let mut pause = Pause {
                    generation: Some(checkpoint.generation),
                    ..pause(Reason::OperatorCheckpoint, &what)
                };
                pause.evidence.insert(
                    0,
                    format!("checkpoint {}: {}", checkpoint.generation, checkpoint.milestone),
                );
                understood(vec![GoalEvent::Paused(pause)])
            }
            // A ceiling on rounds is bound enough.
            (Ok(Directive::Done), Some(checkpoint)) => again(
                Retort::Checkpoint(checkpoint.milestone.clone()),
                unclear("DONE, with a checkpoint armed").filter(|_| self.terms.rounds.is_none()),
            ),
            (Ok(Directive::Done), None) if is_outstanding || has_unread => {
                understood(vec![GoalEvent::to_advisor(words(&Retort::NotYet), true)])
            }
            (Ok(Directive::Done), None) => vec![GoalEvent::Heard(Heard::Finished)],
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
            Reason::AuthorityConflict,
            "an instruction touches what the advisor was not told",
            evidence,
            now,
        );
        let pause = (!withheld.is_empty())
            .then(|| GoalEvent::Paused(Pause { seat: Some(seat.clone()), withheld, ..pause }));
        [GoalEvent::Said(Message {
            from: Party::Seat(Seat::advisor()),
            to: vec![seat],
            text,
            can_wait: false,
        })]
        .into_iter()
        .chain(pause)
        .collect()
    }
}
