//! The queue of messages from fleet to a task's worker.

use super::{ErrorCounts, State, Task};
use crate::base::MessageId;
use crate::worker::TurnEnd;

impl Task {
    /// The end of the turn that answers the latest message. The error says why there is none yet.
    pub fn answer(&self) -> Result<&TurnEnd, String> {
        if self.messages_on_their_way() > 0 {
            return Err(format!("the latest message has not reached {} yet", self.machine()));
        }
        if let Some(latest) = self.messages.queue.last() {
            if self.messages.offered == Some(*latest) && self.lacks_receipt() {
                return Err(self.summary());
            }
            return Err(format!("{} has not reached the worker yet", latest.file_name()));
        }
        self.last_end().ok_or_else(|| match self.live_worker() {
            Some(_) => "the turn has not ended".into(),
            None => "the worker ended in mid-turn".into(),
        })
    }

    /// Whether a message may be typed now, as far as the ledger knows.
    pub fn is_between_turns(&self) -> bool {
        self.open_turn().is_none()
            && self.dialog().is_none()
            && !self.awaits_quota()
            && !self.awaits_retry()
            && !self.needs_fresh_start()
    }

    /// Whether a new worker needs a note that says where the work stands. `has_conversation` says
    /// whether that worker resumes the old conversation.
    pub fn needs_restart_note(&self, has_conversation: bool) -> bool {
        if self.has_restart_note() || self.awaits_first_words() {
            return false;
        }
        if self.is_cut_short() {
            return true;
        }
        // A queued message is enough to start the worker, and points the worker to the brief.
        if !self.messages.queue.is_empty() {
            return false;
        }
        let lost_background_work = self.worker_state().0 == State::Lost;
        lost_background_work || self.is_suspended() || !has_conversation
    }

    /// Whether fleet's note that tells the worker to go on is waiting to be delivered.
    pub fn has_restart_note(&self) -> bool {
        self.messages.restart_note.is_some_and(|note| self.messages.queue.contains(&note))
    }

    /// Whether the task is stopped because its next message cannot be typed, as when a person has
    /// left a draft in the agent's prompt.
    pub fn is_delivery_held(&self) -> bool {
        self.live_worker().is_some_and(|worker| worker.held.is_some())
            && self.state() == State::Stopped
    }

    /// Whether the next message was submitted, and fleet has given up waiting for its receipt.
    pub fn lacks_receipt(&self) -> bool {
        self.live_worker().is_some_and(|worker| worker.held.is_some() && worker.lacks_receipt)
    }

    /// The message whose work the latest turn left unfinished. For a turn that answered a restart
    /// note, that is the message which the note named, so that notes never point at other notes.
    pub fn unfinished_message(&self) -> Option<MessageId> {
        // Queuing a note closes the turn, so from then on only the note's record has the answer.
        if self.has_restart_note() {
            return self.messages.unfinished;
        }
        let answered = self.session.turn.as_ref().filter(|_| self.is_cut_short())?.answers?;
        let answered_note = self.messages.restart_note == Some(answered);
        self.messages.unfinished.filter(|_| answered_note).or(Some(answered))
    }

    /// Whether the message has never been queued. Message ids only grow.
    pub(super) fn is_new_message(&self, message: MessageId) -> bool {
        message >= self.messages.next
    }

    pub(super) fn queue_followup(&mut self, message: MessageId) {
        if self.is_new_message(message) {
            self.messages.followups.push(message);
            self.enqueue(message, self.messages.queue.len());
        }
    }

    /// Puts fleet's note to a restarted worker ahead of all other messages.
    pub(super) fn queue_restart_note(&mut self, message: MessageId) {
        let needs_restart =
            self.live_worker().is_none() || self.has_hit_limit() || self.error_cause().is_some();
        if needs_restart && self.is_new_message(message) {
            // A note that is no retry comes from the user, who thereby asks for new retries.
            if !self.awaits_retry() {
                self.session.errors = ErrorCounts::default();
            }
            self.messages.unfinished = self.unfinished_message();
            self.abandon_open_turn();
            self.enqueue(message, 0);
            self.messages.restart_note = Some(message);
        }
    }

    /// Opens the turn that a worker began just before it ended, so the message is not sent twice.
    pub(super) fn accept_late_receipt(&mut self, message: MessageId) {
        if self.live_worker().is_none() && self.messages.offered == Some(message) {
            self.begin_turn(self.next_turn(), Some(message));
        }
    }

    /// Inserts a message that the caller knows to be new.
    pub(super) fn enqueue(&mut self, message: MessageId, position: usize) {
        self.messages.next = MessageId(message.0 + 1);
        self.messages.queue.insert(position, message);
        self.reopen();
        if let Some(worker) = &mut self.session.worker {
            worker.held = None;
        }
    }
}
