//! A turn runs from one prompt to the reply that answers it.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::base::{Cursor, MessageId, TurnId, limits, text};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub id: TurnId,
    /// `None` for a turn that a person started.
    pub answers: Option<MessageId>,
    pub end: Option<TurnEnd>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TurnEnd {
    pub outcome: TurnOutcome,
    pub summary: String,
    /// The event that holds the whole reply, which would make the table slow to read.
    pub event: Option<Cursor>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TurnOutcome {
    Done,
    Blocked,
    Stopped,
    Interrupted,
    Limited { resets_at: Option<Timestamp> },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TurnEnding {
    /// The final reply, which may be empty.
    Replied(String),
    Interrupted,
    /// From the API, as a rule.
    Error(String),
    Limited {
        message: String,
        resets_at: Option<Timestamp>,
        /// The model that the limit holds for, if not for all.
        model: Option<String>,
    },
}

impl TurnEnding {
    pub fn within_limit(self) -> Self {
        let Self::Replied(reply) = &self else { return self };
        let mut excerpt = text::Excerpt::new(limits::REPLY);
        excerpt.push(reply.as_bytes());
        Self::Replied(excerpt.finish())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    pub id: String,
    pub record: PathBuf,
}
