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
    /// While a turn that the agent began by itself is open, the DONE or BLOCKED that came before it.
    /// That stands unless this turn ends in some other way than a reply without an envelope.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier_result: Option<TurnEnd>,
}

/// What a task remembers of the end of a turn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TurnEnd {
    pub outcome: TurnOutcome,
    pub summary: String,
    /// The event that holds the whole reply, which is too large to keep in every read of the task.
    /// `None` means that the worker ended before the turn did.
    pub event: Option<Cursor>,
    /// Why the turn failed, if it ended in an error.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<ErrorCause>,
}

/// Why a request to the model failed, which decides what can mend it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorCause {
    /// The server failed or was overloaded, or the connection was lost. Time mends this.
    Server,
    /// The sign-in has expired, or was refused.
    SignIn,
    /// The conversation no longer fits the model's context.
    ContextFull,
    Other,
}

impl ErrorCause {
    /// The cause of a request that was refused with this HTTP status.
    pub fn of_status(status: u64) -> Self {
        match status {
            401 => Self::SignIn,
            408 | 429 | 500.. => Self::Server,
            _ => Self::Other,
        }
    }

    /// Puts the name of the cause before the agent's own message.
    pub fn describe(self, message: &str) -> String {
        match self {
            Self::Server => format!("a server or connection error: {message}"),
            Self::SignIn => format!("its sign-in has expired or was refused: {message}"),
            Self::ContextFull => format!("its context is full: {message}"),
            Self::Other => message.into(),
        }
    }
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
    /// An error of a headless run, or an error that an earlier release recorded without its cause.
    Error(String),
    /// A worker's request to its model failed, and the agent has given up on it.
    Failed {
        message: String,
        cause: ErrorCause,
    },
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
