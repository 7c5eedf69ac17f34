//! The facts that a worker's host records. Their JSON form is part of the state format.

use serde::{Deserialize, Serialize};

use super::{Conversation, Dialog, HostRequest, TurnEnding, WorkerExit};
use crate::accounts::Meter;
use crate::base::{Cursor, MessageId, Pane, TurnId};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[cfg_attr(test, derive(strum::EnumDiscriminants))]
#[cfg_attr(test, strum_discriminants(name(WorkerEventKind), derive(strum::VariantArray)))]
pub enum WorkerEvent {
    PaneOpened(Pane),
    WorkerStarted,
    SetUp,
    ConversationFound(Conversation),
    /// Recorded before the line is typed, so that a crash cannot hide a delivery.
    MessageOffered(MessageId),
    DeliveryHeld(String),
    TurnStarted {
        turn: TurnId,
        answers: Option<MessageId>,
    },
    TurnEnded {
        turn: TurnId,
        ending: TurnEnding,
        /// Work that the turn left running.
        background: Option<String>,
    },
    BackgroundEnded,
    Measured(Meter),
    WentSilent {
        screen: String,
    },
    SilenceEnded,
    DialogOpened(Dialog),
    DialogClosed,
    Requested(HostRequest),
    Answered {
        request: Cursor,
        refusal: Option<String>,
    },
    WorkerEnded(WorkerExit),
}
