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
    /// A goal that has just begun. Its advisor counts as asked, since the advisor's brief is the
    /// goal.
    pub fn new(terms: GoalTerms) -> Self {
        Self {
            tip: terms.base.clone(),
            terms,
            rounds: 0,
            strikes: 0,
            advisor: AdvisorState::Asked,
            pending: Vec::new(),
            reported: BTreeMap::new(),
            withheld: Vec::new(),
            pauses: Vec::new(),
            checkpoint: None,
            is_abandoned: false,
            ending: None,
        }
    }

    /// Applies the event at `cursor`. A goal that has ended ignores every event.
    pub fn apply(&mut self, event: &GoalEvent, cursor: Cursor) {
        if !self.is_live() {
            return;
        }
        match event {
            GoalEvent::Begun(_) => {}
            GoalEvent::Said(message) => self.queue_message(message, cursor),
            GoalEvent::Delivered { seat, messages } => self.mark_delivered(seat, messages),
            GoalEvent::Heard(kind) => self.count_reply(*kind),
            GoalEvent::Reported { seat, rest, tip } => {
                self.reported.insert(seat.clone(), *rest);
                self.tip = tip.clone();
            }
            GoalEvent::PassedOn(message) => self.stop_withholding(*message),
            GoalEvent::Armed(milestone) => self.arm_checkpoint(milestone),
            GoalEvent::Paused(pause) => self.begin_pause(pause),
            GoalEvent::Continued(at) => self.end_first_pause(*at),
            GoalEvent::Abandoned => self.is_abandoned = true,
            GoalEvent::Resumed => self.is_abandoned = false,
            GoalEvent::Ended(ending) => self.end(ending.clone()),
        }
    }

    /// Notes that the event at `cursor` ended the advisor's turn. A turn that the goal did not ask
    /// for is ignored.
    pub fn note_turn_end(&mut self, cursor: Cursor) {
        if self.advisor == AdvisorState::Asked {
            self.advisor = AdvisorState::Replied(cursor);
        }
    }

    fn queue_message(&mut self, message: &GoalMessage, id: Cursor) {
        let is_from_operator = message.from == Sender::Operator;
        let reaches_advisor = message.to.contains(&Seat::advisor());
        for seat in &message.to {
            if !is_from_operator {
                // A new instruction replaces those that the advisor was asked to reconsider.
                self.pending.retain(|pending| !(pending.to == *seat && pending.is_replaceable));
            }
            // If the advisor gets the message too, an idle implementer waits for the advisor's next
            // instruction instead of acting on the message by itself.
            let wakes = !message.can_wait && (seat.is_advisor() || !reaches_advisor);
            self.pending.push(PendingMessage {
                message: id,
                to: seat.clone(),
                wakes,
                is_from_operator,
                is_replaceable: false,
            });
        }
        if is_from_operator && !reaches_advisor {
            self.withheld
                .push(WithheldMessage { message: id, paths: paths::named_in(&message.text) });
        }
    }

    fn mark_delivered(&mut self, seat: &Seat, messages: &[Cursor]) {
        self.pending
            .retain(|pending| !(pending.to == *seat && messages.contains(&pending.message)));
        if seat.is_advisor() {
            self.advisor = AdvisorState::Asked;
        } else {
            self.reported.entry(seat.clone()).or_default();
        }
    }

    fn count_reply(&mut self, kind: ReplyKind) {
        self.rounds += 1;
        self.strikes = if kind == ReplyKind::Useless { self.strikes + 1 } else { 0 };
        self.advisor = match kind {
            ReplyKind::Finished => AdvisorState::Finished,
            ReplyKind::Understood | ReplyKind::Useless => AdvisorState::Idle,
        };
    }

    /// Ends each seat's pause that has no other withheld message as its cause. The instructions
    /// that wait for that seat are marked, so that the advisor can replace them.
    fn stop_withholding(&mut self, message: Cursor) {
        self.withheld.retain(|withheld| withheld.message != message);
        for pause in &mut self.pauses {
            pause.withheld.retain(|other| *other != message);
        }
        let is_resolved = |pause: &mut Pause| pause.seat.is_some() && pause.withheld.is_empty();
        for seat in self.pauses.extract_if(.., is_resolved).filter_map(|pause| pause.seat) {
            for pending in self.pending.iter_mut().filter(|pending| pending.to == seat) {
                pending.is_replaceable = !pending.is_from_operator;
            }
        }
    }

    fn arm_checkpoint(&mut self, milestone: &str) {
        self.checkpoint = Some(Checkpoint {
            milestone: milestone.into(),
            generation: self.checkpoint.as_ref().map_or(1, |last| last.generation + 1),
            state: CheckpointState::Armed,
            signalled_at: None,
            continued_at: None,
        });
    }

    fn begin_pause(&mut self, pause: &Pause) {
        if let Some(checkpoint) = self.checkpoint_of(pause) {
            checkpoint.state = CheckpointState::Signalled;
            checkpoint.signalled_at = Some(pause.at);
        }
        if pause.reason == PauseReason::TurnIncomplete {
            self.advisor = AdvisorState::Idle;
        }
        self.pauses.push(pause.clone());
        if self.terms.relay {
            self.end(GoalOutcome::Escalated.because(pause.describe()));
        }
    }

    fn end_first_pause(&mut self, at: Timestamp) {
        if self.pauses.is_empty() {
            return;
        }
        let pause = self.pauses.remove(0);
        if let Some(checkpoint) = self.checkpoint_of(&pause) {
            checkpoint.state = CheckpointState::Continued;
            checkpoint.continued_at = Some(at);
        }
        if pause.seat.is_none() {
            self.strikes = 0;
            let length = at.duration_since(pause.at);
            self.terms.deadline = self.terms.deadline.and_then(|end| end.checked_add(length).ok());
        }
    }

    /// The checkpoint that caused a pause. `None` means that the pause has another cause, or that
    /// a newer checkpoint has replaced that checkpoint.
    fn checkpoint_of(&mut self, pause: &Pause) -> Option<&mut Checkpoint> {
        self.checkpoint
            .as_mut()
            .filter(|checkpoint| Some(checkpoint.generation) == pause.generation)
    }

    fn end(&mut self, mut ending: GoalEnding) {
        if let Some(checkpoint) = self.armed_checkpoint() {
            ending.detail += &format!("; the checkpoint was not reached: {}", checkpoint.milestone);
        }
        self.pauses.clear();
        self.is_abandoned = false;
        self.ending = Some(ending);
    }
}
