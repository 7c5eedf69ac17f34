//! The messages that the operator, fleet and the seats of a goal send to each other.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Seat;
use crate::base::Cursor;

/// The author of a goal's message.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sender {
    Operator,
    Fleet,
    #[serde(untagged)]
    Seat(Seat),
}

impl fmt::Display for Sender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Operator => f.write_str("operator"),
            Self::Fleet => f.write_str("fleet"),
            Self::Seat(seat) => seat.fmt(f),
        }
    }
}

/// A message to some of a goal's seats. Its id is the cursor of the event that holds it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GoalMessage {
    pub from: Sender,
    pub to: Vec<Seat>,
    pub text: String,
    /// Whether the message only goes along with a seat's next turn, instead of starting a turn.
    pub can_wait: bool,
}

/// A message that one seat has not been given yet.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PendingMessage {
    /// The id of the [`GoalMessage`].
    pub message: Cursor,
    pub to: Seat,
    /// Whether the message starts a turn if the seat is idle.
    pub wakes: bool,
    /// A seat that is at work gets the operator's message after its current turn. Any other message
    /// waits until the seat's job has been reported.
    #[serde(rename = "overtakes")]
    pub is_from_operator: bool,
    /// Whether the advisor wrote this instruction before it saw a withheld message about the same
    /// paths. The advisor's next instruction to the seat replaces such an instruction.
    #[serde(rename = "is_doubted")]
    pub is_replaceable: bool,
}

/// A message from the operator that the advisor has not been given.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WithheldMessage {
    /// The id of the [`GoalMessage`].
    pub message: Cursor,
    /// The file paths that the message names.
    pub paths: Vec<String>,
}
