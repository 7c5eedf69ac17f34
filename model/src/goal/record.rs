//! A goal as its events leave it. Its JSON form is part of the stored format.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Checkpoint, CheckpointState, Pause, PendingMessage, Seat, WithheldMessage};
use crate::base::{Branch, CommitId, Cursor, TaskName};

/// The settings that a goal is started with.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GoalTerms {
    /// The goal in one line. The full text is in the advisor's brief.
    pub title: String,
    /// The branch that the implementers' work is merged into.
    pub branch: Branch,
    /// The commit that `branch` starts from.
    pub base: CommitId,
    pub implementers: Vec<Seat>,
    /// How many replies the advisor may give. `None` means no limit.
    pub rounds: Option<u32>,
    /// When the goal runs out of time. Each pause of the whole goal postpones this by the pause's
    /// length. `None` means no limit.
    pub deadline: Option<Timestamp>,
    /// Whether the first pause ends the goal, instead of waiting for the operator.
    pub relay: bool,
    /// What the names of the goal's tasks start with. `None` means `goal`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<TaskName>,
    /// Those of the advisor's checks that no single step has to pass.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub final_checks: Vec<String>,
}

/// The state of a goal, folded from its [`GoalEvent`](super::GoalEvent)s.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Goal {
    pub terms: GoalTerms,
    /// The tip of the goal's branch at the last report. The branch must always contain this commit.
    pub tip: CommitId,
    /// The number of the advisor's replies so far.
    pub rounds: u32,
    /// The number of the advisor's latest replies in a row that could not be acted on.
    pub strikes: u32,
    pub advisor: AdvisorState,
    /// The messages that have not been delivered yet, oldest first.
    #[serde(rename = "mail")]
    pub pending: Vec<PendingMessage>,
    /// For each implementer, its task's `last_rest` as of its last report to the advisor. An
    /// implementer has an entry only once it has been given a message.
    pub reported: BTreeMap<Seat, Cursor>,
    /// The operator's messages that the advisor has not been given.
    #[serde(rename = "secrets")]
    pub withheld: Vec<WithheldMessage>,
    /// The open pauses. The first is shown to the operator, and `fleet goal continue` ends it.
    pub pauses: Vec<Pause>,
    /// The latest checkpoint, in any state.
    pub checkpoint: Option<Checkpoint>,
    /// Whether the driver has died, and the goal has not been resumed yet.
    pub is_abandoned: bool,
    /// `None` while the goal is live.
    pub ending: Option<GoalEnding>,
}

impl Goal {
    /// All seats, with the advisor's first.
    pub fn seats(&self) -> Vec<Seat> {
        [Seat::advisor()].into_iter().chain(self.terms.implementers.iter().cloned()).collect()
    }

    /// The name of the seat's task.
    pub fn task_name(&self, seat: &Seat) -> TaskName {
        seat.task_name(self.terms.name.as_ref()).expect("a goal starts only if its names are valid")
    }

    /// Whether the goal has not ended. A paused or abandoned goal is live.
    pub fn is_live(&self) -> bool {
        self.ending.is_none()
    }

    pub fn was_aborted(&self) -> bool {
        self.ending.as_ref().is_some_and(|ending| ending.reason == GoalOutcome::Aborted)
    }

    /// Whether the whole goal is paused. A pause of a single seat does not count.
    pub fn is_paused(&self) -> bool {
        self.pauses.iter().any(|pause| pause.seat.is_none())
    }

    /// Whether this seat alone is paused, whatever the state of the whole goal.
    pub(crate) fn is_seat_paused(&self, seat: &Seat) -> bool {
        self.pauses.iter().any(|pause| pause.seat.as_ref() == Some(seat))
    }

    /// The checkpoint, if the advisor has yet to signal it.
    pub fn armed_checkpoint(&self) -> Option<&Checkpoint> {
        self.checkpoint.as_ref().filter(|checkpoint| checkpoint.state == CheckpointState::Armed)
    }

    /// The messages that wait for a seat, oldest first.
    pub fn pending_for<'a>(&'a self, seat: &'a Seat) -> impl Iterator<Item = &'a PendingMessage> {
        self.pending.iter().filter(move |pending| pending.to == *seat)
    }

    /// Whether a message waits for the seat that would start a turn if the seat were idle.
    pub fn would_wake(&self, seat: &Seat) -> bool {
        self.pending_for(seat).any(|pending| pending.wakes)
    }

    /// Whether the limit on rounds allows this many more replies from the advisor.
    pub fn has_rounds_left(&self, count: u32) -> bool {
        self.terms.rounds.is_none_or(|limit| self.rounds + count <= limit)
    }

    /// Whether this implementer's task has been given any message in this goal.
    pub(crate) fn has_messaged(&self, implementer: &TaskName) -> bool {
        self.reported.keys().any(|seat| self.task_name(seat) == *implementer)
    }
}

/// Where the advisor is in its exchange with the goal's driver.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AdvisorState {
    /// The advisor has been given a message, and its reply is awaited.
    Asked,
    /// The advisor's turn ended with this event, and the reply has not been acted on yet.
    Replied(Cursor),
    /// No reply is awaited or waiting.
    Idle,
    /// The advisor has said DONE, and has been given no message since.
    Finished,
}

/// Why a goal ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GoalEnding {
    pub reason: GoalOutcome,
    pub detail: String,
}

/// The ways in which a goal can end.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum GoalOutcome {
    /// The advisor said DONE, and the goal's branch passed its checks.
    Done,
    /// The goal ran out of rounds or of time.
    Ceiling,
    /// The advisor said DONE, but the goal's branch failed its checks.
    IntegrationFailed,
    /// The goal paused while [`GoalTerms::relay`] was set.
    Escalated,
    /// A seat took no message for `silent_after`, as when a draft is left in its prompt.
    PeerBusy,
    /// A seat could not start or was retired, or the advisor kept dying or meeting errors.
    TransportFailed,
    /// The branch lost work that was merged into it, or nothing was left to happen.
    InvariantViolated,
    /// The operator ended the goal, or retired its advisor.
    Aborted,
}

impl GoalOutcome {
    pub fn because(self, detail: impl Into<String>) -> GoalEnding {
        GoalEnding { reason: self, detail: detail.into() }
    }
}
