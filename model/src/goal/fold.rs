//! How events change a goal.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{
    AdvisorState, Checkpoint, CheckpointState, Goal, GoalEnding, GoalEvent, GoalMessage,
    GoalOutcome, GoalTerms, Pause, PauseReason, PendingMessage, ReplyKind, Seat, Sender,
    WithheldMessage, paths,
};
use crate::base::Cursor;

impl Goal {
    pub fn new(terms: GoalTerms) -> Self {
        Self {
            tip: terms.base.clone(),
            terms,
            rounds: 0,
            strikes: 0,
            advisor: AdvisorState::Asked,
            mail: Vec::new(),
            reported: BTreeMap::new(),
            secrets: Vec::new(),
            pauses: Vec::new(),
            checkpoint: None,
            is_abandoned: false,
            ending: None,
        }
    }

    pub fn apply(&mut self, event: &GoalEvent, cursor: Cursor) {
        match event {
            _ if !self.is_live() => {}
            GoalEvent::Begun(_) => {}
            GoalEvent::Said(message) => self.post(message, cursor),
            GoalEvent::Delivered { seat, messages } => {
                self.mail
                    .retain(|pending| pending.to != *seat || !messages.contains(&pending.message));
                if seat.is_advisor() {
                    self.advisor = AdvisorState::Asked;
                } else {
                    self.reported.entry(seat.clone()).or_default();
                }
            }
            &GoalEvent::Heard(heard) => {
                self.rounds += 1;
                self.strikes = if heard == ReplyKind::Useless { self.strikes + 1 } else { 0 };
                self.advisor = if heard == ReplyKind::Finished {
                    AdvisorState::Finished
                } else {
                    AdvisorState::Idle
                };
            }
            GoalEvent::Reported { seat, rest, tip } => {
                self.reported.insert(seat.clone(), *rest);
                self.tip = tip.clone();
            }
            GoalEvent::PassedOn(message) => {
                self.secrets.retain(|secret| secret.message != *message);
                self.pauses
                    .iter_mut()
                    .for_each(|pause| pause.withheld.retain(|other| other != message));
                for lifted in self
                    .pauses
                    .extract_if(.., |pause| pause.seat.is_some() && pause.withheld.is_empty())
                {
                    let held = self
                        .mail
                        .iter_mut()
                        .filter(|pending| Some(&pending.to) == lifted.seat.as_ref());
                    held.for_each(|pending| pending.is_doubted = !pending.overtakes);
                }
            }
            GoalEvent::Armed(milestone) => {
                let generation = self.checkpoint.as_ref().map_or(1, |last| last.generation + 1);
                let (milestone, state) = (milestone.clone(), CheckpointState::Armed);
                self.checkpoint = Some(Checkpoint {
                    milestone,
                    generation,
                    state,
                    signalled_at: None,
                    continued_at: None,
                });
            }
            GoalEvent::Paused(pause) => self.pause(pause),
            &GoalEvent::Continued(at) => self.go_on(at),
            GoalEvent::Abandoned | GoalEvent::Resumed => {
                self.is_abandoned = *event == GoalEvent::Abandoned
            }
            GoalEvent::Ended(ending) => self.end(ending.clone()),
        }
    }

    pub fn note_turn_end(&mut self, cursor: Cursor) {
        if self.advisor == AdvisorState::Asked {
            self.advisor = AdvisorState::Replied(cursor);
        }
    }

    /// A word to everyone sets only the advisor going.
    fn post(&mut self, GoalMessage { from, to, text, can_wait }: &GoalMessage, message: Cursor) {
        let (overtakes, reaches_advisor) =
            (*from == Sender::Operator, to.contains(&Seat::advisor()));
        for seat in to {
            self.mail.retain(|pending| overtakes || pending.to != *seat || !pending.is_doubted);
            let wakes = !can_wait && (seat.is_advisor() || !reaches_advisor);
            self.mail.push(PendingMessage {
                message,
                to: seat.clone(),
                wakes,
                overtakes,
                is_doubted: false,
            });
        }
        if *from == Sender::Operator && !reaches_advisor {
            self.secrets.push(WithheldMessage { message, paths: paths::named_in(text) });
        }
    }

    fn pause(&mut self, pause: &Pause) {
        if let Some(checkpoint) = self.checkpoint_of(pause) {
            (checkpoint.state, checkpoint.signalled_at) =
                (CheckpointState::Signalled, Some(pause.at));
        }
        if pause.reason == PauseReason::TurnIncomplete {
            self.advisor = AdvisorState::Idle;
        }
        self.pauses.push(pause.clone());
        if self.terms.relay {
            self.end(GoalOutcome::Escalated.because(pause.describe()));
        }
    }

    fn go_on(&mut self, at: Timestamp) {
        let Some(pause) = (!self.pauses.is_empty()).then(|| self.pauses.remove(0)) else { return };
        if let Some(checkpoint) = self.checkpoint_of(&pause) {
            (checkpoint.state, checkpoint.continued_at) = (CheckpointState::Continued, Some(at));
        }
        if pause.seat.is_none() {
            self.strikes = 0;
            self.terms.deadline = self
                .terms
                .deadline
                .and_then(|end| end.checked_add(at.duration_since(pause.at)).ok());
        }
    }

    /// None if another has been armed since.
    fn checkpoint_of(&mut self, pause: &Pause) -> Option<&mut Checkpoint> {
        self.checkpoint
            .as_mut()
            .filter(|checkpoint| Some(checkpoint.generation) == pause.generation)
    }

    fn end(&mut self, mut ending: GoalEnding) {
        if let Some(checkpoint) = self.armed() {
            ending.detail += &format!("; the checkpoint was not reached: {}", checkpoint.milestone);
        }
        self.pauses.clear();
        (self.ending, self.is_abandoned) = (Some(ending), false);
    }
}
