//! Queries about a task's worker and its turns.

use super::{CarriedConversation, State, Task};
use crate::base::{Cursor, Key, TurnId, WorkerId};
use crate::worker::{Dialog, DialogKind, Turn, TurnEnd, Worker, WorkerStatus};

impl Task {
    /// The worker, unless it has ended or none has been launched.
    pub fn live_worker(&self) -> Option<&Worker> {
        self.session
            .worker
            .as_ref()
            .filter(|worker| !matches!(worker.status, WorkerStatus::Ended(_)))
    }

    /// The latest turn, if its end is not recorded. Its worker may have died.
    pub fn open_turn(&self) -> Option<&Turn> {
        self.session.turn.as_ref().filter(|turn| turn.end.is_none())
    }

    /// The end of the latest turn. `None` means that the turn is open, or that there has been none.
    pub fn last_end(&self) -> Option<&TurnEnd> {
        self.session.turn.as_ref()?.end.as_ref()
    }

    pub fn next_turn(&self) -> TurnId {
        TurnId(self.session.turn.as_ref().map_or(1, |turn| turn.id.0 + 1))
    }

    pub fn next_worker(&self) -> WorkerId {
        WorkerId(self.session.worker.as_ref().map_or(1, |worker| worker.id.0 + 1))
    }

    /// The dialog that the live worker is waiting at, if any.
    pub fn dialog(&self) -> Option<&Dialog> {
        self.live_worker()?.dialog.as_ref()
    }

    /// The work that the live worker has left running, and that the task no longer waits for.
    pub fn left_running(&self) -> Option<&str> {
        self.live_worker()?.left_running.as_deref()
    }

    /// What the user should know of the live worker, though it holds nothing up.
    pub fn notices(&self) -> Vec<String> {
        let running = self.left_running().map(|work| format!("it has left this running: {work}"));
        running
            .into_iter()
            .chain(self.live_worker().and_then(|worker| worker.notice.clone()))
            .chain(self.far.notice.clone())
            .collect()
    }

    /// While the live worker is silent, the `WentSilent` event that holds its screen.
    pub fn silence(&self) -> Option<Cursor> {
        self.live_worker()?.silence
    }

    /// Whether the host has yet to start the agent, because the set-up commands come first.
    pub fn is_setting_up(&self) -> bool {
        self.needs_setup() && self.live_worker().is_some_and(|worker| !worker.took_a_turn)
    }

    /// Whether the task has set-up commands that have not run in its worktree yet.
    pub fn needs_setup(&self) -> bool {
        !self.session.is_set_up && !self.spec.setup.is_empty()
    }

    /// Whether the latest turn's work is unfinished, because the turn has not ended, hit a usage
    /// limit, or failed.
    pub fn is_cut_short(&self) -> bool {
        self.open_turn().is_some()
            || self.has_hit_limit()
            || self.error_cause().is_some()
            || self.accounts.carry == Some(CarriedConversation::Refused)
    }

    /// Why `key` may not be pressed in the pane, which is that it could answer a permission prompt.
    /// `None` means that the key is safe.
    ///
    /// `agent_is_busy` is the host's own observation, which can come before any turn is recorded.
    pub fn why_not_press(&self, key: Key, agent_is_busy: bool) -> Option<String> {
        let interrupts = matches!(key, Key::Escape | Key::Ctrl('c'));
        let could_ask =
            self.spec.agent.kind.is_built_in() && (agent_is_busy || self.state() == State::Running);
        match self.dialog() {
            Some(Dialog { kind: DialogKind::Permission, text }) => {
                Some(format!("only the user may answer a permission prompt: {text}"))
            }
            None if could_ask && !interrupts => Some(
                "it is running, so a permission prompt could open under the key; \
                 only Escape and C-c are sent now"
                    .into(),
            ),
            _ => None,
        }
    }
}
