//! Turns, and the conversation that they belong to.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::base::{Cursor, MessageId, TurnId, limits, text};

/// One prompt to an agent, and the work up to the agent's final reply.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub id: TurnId,
    /// The message that started the turn. `None` means that no message of fleet's did, as when a
    /// person types in the pane.
    pub answers: Option<MessageId>,
    /// `None` while the turn is running.
    pub end: Option<TurnEnd>,
}

/// What a task remembers of the end of a turn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TurnEnd {
    pub outcome: TurnOutcome,
    pub summary: String,
    /// The event that holds the whole reply, which is too large to keep in every read of the task.
    /// `None` means that the worker ended before the turn did.
    pub event: Option<Cursor>,
}

/// What the end of a turn means for the task.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TurnOutcome {
    /// The reply ended with `FLEET_WORKER_DONE`.
    Done,
    /// The reply ended with `FLEET_WORKER_BLOCKED`.
    Blocked,
    /// The reply had no worker's envelope, the turn ended in an error, or the worker ended first.
    Stopped,
    Interrupted,
    /// The turn hit a usage limit. `resets_at` is `None` if the agent gave no reset time.
    Limited {
        resets_at: Option<Timestamp>,
    },
}

/// How a turn ended, as the agent reported it. [`TurnOutcome`] is fleet's reading of this.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TurnEnding {
    /// The final reply, which may be empty.
    Replied(String),
    Interrupted,
    /// An error message, usually from the vendor's API.
    Error(String),
    /// The turn hit a usage limit.
    Limited {
        message: String,
        /// `None` means that the agent gave no reset time.
        resets_at: Option<Timestamp>,
        /// The limited model. `None` means that every model is limited.
        model: Option<String>,
    },
}

impl TurnEnding {
    /// Cuts the middle out of a reply that is longer than [`limits::REPLY`].
    pub fn within_limit(self) -> Self {
        let Self::Replied(reply) = &self else { return self };
        let mut excerpt = text::Excerpt::new(limits::REPLY);
        excerpt.push(reply.as_bytes());
        Self::Replied(excerpt.finish())
    }
}

/// An agent's own session, which a later worker can resume.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    /// The agent's id for the session.
    pub id: String,
    /// The transcript that the agent writes.
    pub record: PathBuf,
}
