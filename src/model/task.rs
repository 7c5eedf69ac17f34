//! A task as its events leave it. Its JSON form is part of the state format.

use fleet_runners::Pane;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::*;

/// Raised whenever the same events would fold into another `Task`, so that stored rows are rebuilt.
pub const FOLD_VERSION: u32 = 2;

/// A host of format 1 may still be reading this as JSON. So no field is renamed or removed, and a
/// new fact gets a new field with a default, never a new variant in an old field.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Task {
    #[serde(default)]
    pub fold_version: u32,
    pub id: TaskId,
    pub spec: Spec,
    pub phase: Phase,
    pub is_set_up: bool,
    /// The latest launch.
    pub worker: Option<Worker>,
    pub conversation: Option<Conversation>,
    pub handover: Option<ProfileName>,
    /// Set from when a conversation is carried to another profile until that has replied in it.
    pub carry: Option<Carry>,
    pub spending: Vec<Spending>,
    pub conclusion: Option<Conclusion>,
    pub next_message: MessageId,
    /// Messages with no receipt yet, in the order of delivery.
    pub queue: Vec<MessageId>,
    /// The queued message whose line may have reached the agent.
    pub offered: Option<MessageId>,
    pub restart_note: Option<MessageId>,
    /// The latest turn.
    pub turn: Option<Turn>,
    pub claimed_at: Option<Cursor>,
    pub verified_at: Option<Cursor>,
    pub evidence: Option<Evidence>,
    pub last_push: Option<Push>,
    /// The commit that fleet last put on the remote.
    pub pushed: Option<CommitId>,
    /// The messages that `send` queued, as against fleet's own.
    pub followups: Vec<MessageId>,
    /// The event that holds its order, if it came from a plan.
    pub order: Option<Cursor>,
    /// The event that holds what its planner wrote.
    pub draft: Option<Cursor>,
    pub course: Option<Course>,
    /// The latest since its last turn began.
    pub errand: Option<Errand>,
    /// The latest errand that approved or rejected it.
    pub review: Option<Errand>,
    pub is_dismissed: bool,
    pub landing: Option<Landing>,
    /// Every merge that it has had. Unlike `landing`, these outlast a follow-up.
    #[serde(default)]
    pub merges: Vec<Merge>,
    /// Where its present job began. Unlike the spec's base, a rebuild does not move it.
    #[serde(default)]
    pub start: Option<Start>,
    /// The first message of what it is asked now. Only an implementer goes from one job to the next.
    pub asked_from: MessageId,
    pub goal: Option<Box<super::goal::Goal>>,
    pub post: Post,
    pub shipment: Option<Shipment>,
    pub pull: Option<Pull>,
    pub shipped_at: Option<Cursor>,
    pub budget: Budget,
    /// In its whole life.
    pub repairs: u32,
    pub failure: Option<Failure>,
    pub flakes: Vec<Flake>,
    pub lessons: Vec<String>,
    /// When the state last changed.
    pub since: Timestamp,
    /// The event that last brought the task to rest, or found its worker silent.
    pub rested_at: Cursor,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Carry {
    Unproven,
    Refused,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Spending {
    pub worker: WorkerId,
    pub profile: ProfileName,
    pub tokens: Tokens,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Planned,
    /// No worker has ever run, so the task can be undone without loss.
    Spawning,
    Active,
    Retiring(Retirement),
    Retired(Retirement),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Worker {
    pub id: WorkerId,
    pub life: Life,
    pub pane: Option<Pane>,
    pub took_a_turn: bool,
    pub dialog: Option<Dialog>,
    pub background: Option<String>,
    /// Why the next message cannot be delivered.
    pub held: Option<String>,
    /// The event that holds its screen, while it shows no sign of life.
    pub silence: Option<Cursor>,
    pub requests: Vec<(Cursor, Request)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Life {
    Launching,
    Alive,
    Ended(Exit),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub id: TurnId,
    /// `None` for a turn that a person started.
    pub answers: Option<MessageId>,
    pub end: Option<TurnEnd>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TurnEnd {
    pub outcome: Outcome,
    pub summary: String,
    /// The event that holds the whole reply, which would make the table slow to read.
    pub event: Option<Cursor>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Done,
    Blocked,
    Stopped,
    Interrupted,
    Limited { resets_at: Option<Timestamp> },
}

impl Task {
    pub fn name(&self) -> &TaskName {
        &self.spec.name
    }

    /// The worker, while it is being launched or runs.
    pub fn live_worker(&self) -> Option<&Worker> {
        self.worker.as_ref().filter(|worker| !matches!(worker.life, Life::Ended(_)))
    }

    pub fn open_turn(&self) -> Option<&Turn> {
        self.turn.as_ref().filter(|turn| turn.end.is_none())
    }

    pub fn last_end(&self) -> Option<&TurnEnd> {
        self.turn.as_ref()?.end.as_ref()
    }

    pub fn next_turn(&self) -> TurnId {
        TurnId(self.turn.as_ref().map_or(1, |turn| turn.id.0 + 1))
    }

    pub fn next_worker(&self) -> WorkerId {
        WorkerId(self.worker.as_ref().map_or(1, |worker| worker.id.0 + 1))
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
        !self.is_set_up && !self.spec.setup.is_empty()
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
        let lost_background = self.by_worker().0 == State::Lost && self.queue.is_empty();
        !self.has_restart_note()
            && (self.is_cut_short()
                || lost_background
                || (!has_conversation && self.queue.is_empty()))
    }

    fn has_restart_note(&self) -> bool {
        self.restart_note.is_some_and(|note| self.queue.contains(&note))
    }

    /// Whether the last turn's work is still to be done.
    pub fn is_cut_short(&self) -> bool {
        self.open_turn().is_some() || self.has_hit_limit() || self.carry == Some(Carry::Refused)
    }

    pub fn has_hit_limit(&self) -> bool {
        self.last_end().is_some_and(|end| matches!(end.outcome, Outcome::Limited { .. }))
    }

    /// Whether its host will hand it over, or go on after the reset. Messages wait meanwhile.
    pub fn awaits_quota(&self) -> bool {
        self.spec.on_limit != OnLimit::Stop
            && self.live_worker().is_some()
            && self.conclusion.is_none()
            && self.has_hit_limit()
            && !self.has_restart_note()
    }

    /// Whether the new profile has turned down the conversation that was carried to it.
    pub fn needs_fresh_start(&self) -> bool {
        self.carry == Some(Carry::Refused) && self.live_worker().is_some()
    }

    /// Whether an agent that quits now has quit over the conversation that was carried to it.
    pub fn is_trying_carried_conversation(&self) -> bool {
        self.carry.is_some()
            && !self.queue.is_empty()
            && self.live_worker().is_some_and(|worker| !worker.took_a_turn)
    }

    pub fn tokens(&self) -> Tokens {
        self.spending.iter().map(|it| it.tokens).sum()
    }

    pub fn retirement(&self) -> Option<&Retirement> {
        match &self.phase {
            Phase::Retired(retirement) => Some(retirement),
            _ => None,
        }
    }
}
