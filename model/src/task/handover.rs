//! Usage limits, and the handover of a task from one profile to another.

use jiff::Timestamp;

use super::{CarriedConversation, State, Task};
use crate::accounts::{Agent, OnLimit};
use crate::worker::{Conversation, Dialog, DialogKind, TurnOutcome, Worker};

impl Task {
    /// Whether the latest turn ended at a usage limit.
    pub fn has_hit_limit(&self) -> bool {
        self.last_end().is_some_and(|end| matches!(end.outcome, TurnOutcome::Limited { .. }))
    }

    /// When the limit that stopped the task ends. `None` means that the task is not limited, or
    /// that the time is unknown.
    pub fn resets_at(&self) -> Option<Timestamp> {
        if let Some(result) = &self.session.headless_result {
            return result.resets_at;
        }
        match (self.state(), self.last_end()?.outcome) {
            (State::Limited, TurnOutcome::Limited { resets_at }) => resets_at,
            _ => None,
        }
    }

    /// Whether the task is at a usage limit that its host will deal with, by a handover or by
    /// waiting for the reset. No message is delivered meanwhile.
    pub fn awaits_quota(&self) -> bool {
        self.spec.on_limit != OnLimit::Stop
            && self.live_worker().is_some()
            && self.session.headless_result.is_none()
            && self.has_hit_limit()
            && !self.has_restart_note()
    }

    /// Whether the worker must be replaced, because its profile has refused the conversation that
    /// was copied from another profile, or will not go on with it until a person agrees.
    pub fn needs_fresh_start(&self) -> bool {
        let is_refused = self.accounts.carry == Some(CarriedConversation::Refused);
        (is_refused && self.live_worker().is_some()) || self.is_stalled_by_carried_conversation()
    }

    /// Whether a hand-over at a usage limit has stopped before its first turn. Claude Code can ask
    /// which account a conversation should go on with. Only the user may answer that, and a new
    /// conversation needs no answer.
    fn is_stalled_by_carried_conversation(&self) -> bool {
        let is_automatic = self.spec.on_limit == OnLimit::Handover && self.has_hit_limit();
        // Any other start-up dialog, such as a choice of theme, would stop a new conversation too.
        let may_be_about_conversation = |dialog: &Dialog| {
            dialog.kind != DialogKind::Startup || dialog.text.to_lowercase().contains("account")
        };
        let is_stalled = |worker: &Worker| {
            worker.dialog.as_ref().map_or(worker.held.is_some(), may_be_about_conversation)
        };
        is_automatic
            && self.is_trying_carried_conversation()
            && self.live_worker().is_some_and(is_stalled)
    }

    /// Whether the worker has yet to take its first turn in a conversation that was copied from
    /// another profile. If the agent quits now, that conversation is taken to be the cause.
    pub fn is_trying_carried_conversation(&self) -> bool {
        self.accounts.carry.is_some()
            && !self.messages.queue.is_empty()
            && self.live_worker().is_some_and(|worker| !worker.took_a_turn)
    }

    pub(super) fn undo_handover(&mut self) {
        self.accounts.handover = None;
        self.accounts.carry = None;
    }

    pub(super) fn reassign(&mut self, agent: &Agent, conversation: Option<&Conversation>) {
        // Only a headless run changes profile under one worker, between its attempts.
        if self.live_worker().is_some() && !self.spec.is_headless() {
            return;
        }
        self.spec.agent = agent.clone();
        if agent.is_unattended {
            self.spec.asked.unattended = Some(true);
        }
        self.session.conversation = conversation.cloned();
        self.session.context_percent = conversation.and(self.session.context_percent);
        self.accounts.carry = conversation.is_some().then_some(CarriedConversation::Unproven);
    }
}
