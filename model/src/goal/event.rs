//! The events of a goal. Their JSON form is part of the stored format.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{GoalEnding, GoalMessage, GoalTerms, Pause, Seat, Sender};
use crate::base::{CommitId, Cursor};

/// Something that happened to a goal. These events are recorded in the advisor's task.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", prefix = "goal_")]
#[cfg_attr(test, derive(strum::EnumDiscriminants))]
#[cfg_attr(test, strum_discriminants(name(GoalEventKind), derive(strum::VariantArray)))]
pub enum GoalEvent {
    Begun(GoalTerms),
    /// A message was sent, and now waits for each of its seats.
    Said(GoalMessage),
    /// These messages were handed to the seat. The follow-up that contains them is queued in the
    /// seat's own task in the same transaction.
    Delivered {
        seat: Seat,
        messages: Vec<Cursor>,
    },
    /// The advisor's reply has been acted on.
    Heard(ReplyKind),
    /// The result of an implementer's job was sent to the advisor.
    Reported {
        seat: Seat,
        /// The implementer's `last_rest` at that time.
        rest: Cursor,
        /// The tip of the goal's branch at that time.
        tip: CommitId,
    },
    /// The operator has sent the text of this withheld message to the advisor.
    PassedOn(Cursor),
    /// The operator has set a checkpoint with this milestone.
    Armed(String),
    Paused(Pause),
    /// The operator has ended the first open pause, at this time.
    Continued(Timestamp),
    /// The goal's driver has died.
    Abandoned,
    /// A new driver has taken the goal over.
    Resumed,
    Ended(GoalEnding),
}

impl GoalEvent {
    /// A message from fleet that starts a turn for the advisor.
    pub fn to_advisor(text: String) -> Self {
        Self::Said(GoalMessage {
            from: Sender::Fleet,
            to: vec![Seat::advisor()],
            text,
            can_wait: false,
        })
    }

    /// A message from fleet that waits until something else starts the advisor's next turn.
    pub fn to_advisor_later(text: String) -> Self {
        Self::Said(GoalMessage {
            from: Sender::Fleet,
            to: vec![Seat::advisor()],
            text,
            can_wait: true,
        })
    }
}

/// What came of an advisor's reply.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReplyKind {
    /// The reply was valid, and the goal goes on.
    Understood,
    /// The reply could not be acted on, so the advisor is asked again.
    Useless,
    /// The reply was DONE, and was accepted.
    Finished,
}
