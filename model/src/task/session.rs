//! Questions about a task's worker, its turns and its messages.

use super::{CarriedConversation, State, Task};
use crate::accounts::OnLimit;
use crate::base::{Cursor, TurnId, WorkerId};
use crate::worker::{Dialog, Turn, TurnEnd, TurnOutcome, Worker, WorkerStatus};

impl Task {
    /// The worker, while it is being launched or runs.
    pub fn live_worker(&self) -> Option<&Worker> {
        self.session.worker.as_ref().filter(|worker| !matches!(worker.life, WorkerStatus::Ended(_)))
    }

    pub fn open_turn(&self) -> Option<&Turn> {
        self.session.turn.as_ref().filter(|turn| turn.end.is_none())
    }

    pub fn last_end(&self) -> Option<&TurnEnd> {
        self.session.turn.as_ref()?.end.as_ref()
    }

    pub fn next_turn(&self) -> TurnId {
        TurnId(self.session.turn.as_ref().map_or(1, |turn| turn.id.0 + 1))
    }

    pub fn next_worker(&self) -> WorkerId {
        WorkerId(self.session.worker.as_ref().map_or(1, |worker| worker.id.0 + 1))
    }

    pub fn dialog(&self) -> Option<&Dialog> {
        self.live_worker()?.dialog.as_ref()
    }

    pub fn silence(&self) -> Option<Cursor> {
        self.live_worker()?.silence
    }

    /// Whether its host has yet to start the agent, because set-up comes first.
    pub fn is_setting_up(&self) -> bool {
        self.needs_setup() && self.live_worker().is_some_and(|worker| !worker.took_a_turn)
    }

    pub fn needs_setup(&self) -> bool {
        !self.session.is_set_up && !self.spec.setup.is_empty()
    }

    /// Whether the ledger knows of nothing that keeps a message from being typed.
    pub fn is_between_turns(&self) -> bool {
        self.open_turn().is_none()
            && self.dialog().is_none()
            && !self.awaits_quota()
            && !self.needs_fresh_start()
    }

    /// Whether a new worker has to be told where things stand. A queued message leads to the brief.
    pub fn needs_restart_note(&self, has_conversation: bool) -> bool {
        let lost_background =
            self.worker_state().0 == State::Lost && self.messages.queue.is_empty();
        !self.has_restart_note()
            && (self.is_cut_short()
                || lost_background
                || (!has_conversation && self.messages.queue.is_empty()))
    }

    fn has_restart_note(&self) -> bool {
        self.messages.restart_note.is_some_and(|note| self.messages.queue.contains(&note))
    }

    /// Whether the last turn's work is still to be done.
    pub fn is_cut_short(&self) -> bool {
        self.open_turn().is_some()
            || self.has_hit_limit()
            || self.accounts.carry == Some(CarriedConversation::Refused)
    }

    pub fn has_hit_limit(&self) -> bool {
        self.last_end().is_some_and(|end| matches!(end.outcome, TurnOutcome::Limited { .. }))
    }

    /// Whether its host will hand it over, or go on after the reset. Messages wait meanwhile.
    pub fn awaits_quota(&self) -> bool {
        self.spec.on_limit != OnLimit::Stop
            && self.live_worker().is_some()
            && self.session.headless_result.is_none()
            && self.has_hit_limit()
            && !self.has_restart_note()
    }

    /// Whether the new profile has turned down the conversation that was carried to it.
    pub fn needs_fresh_start(&self) -> bool {
        self.accounts.carry == Some(CarriedConversation::Refused) && self.live_worker().is_some()
    }

    /// Whether an agent that quits now has quit over the conversation that was carried to it.
    pub fn is_trying_carried_conversation(&self) -> bool {
        self.accounts.carry.is_some()
            && !self.messages.queue.is_empty()
            && self.live_worker().is_some_and(|worker| !worker.took_a_turn)
    }
}
