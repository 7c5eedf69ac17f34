//! The events of a worker. Their JSON form is part of the stored format.

use serde::{Deserialize, Serialize};

use super::{Conversation, Dialog, HostRequest, TurnEnding, WorkerExit};
use crate::accounts::Meter;
use crate::base::{Cursor, MessageId, Pane, TurnId};

/// Something that happened to one worker. Most are recorded by the worker's host.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[cfg_attr(test, derive(strum::EnumDiscriminants))]
#[cfg_attr(test, strum_discriminants(name(WorkerEventKind), derive(strum::VariantArray)))]
pub enum WorkerEvent {
    PaneOpened(Pane),
    /// The host is running. From now on the task's spawn cannot be undone.
    WorkerStarted,
    /// The set-up commands have succeeded.
    SetUp,
    /// The host has found the agent's transcript.
    ConversationFound(Conversation),
    /// The host is about to type the line that names this message. The event is recorded first, so
    /// that a crash cannot hide a delivery.
    MessageOffered(MessageId),
    /// The next message cannot be delivered, for this reason.
    DeliveryHeld(String),
    /// The next message was submitted, but fleet cannot tell whether it arrived, for this reason.
    ReceiptMissing(String),
    TurnStarted {
        turn: TurnId,
        /// The message that started the turn. `None` means that no message of fleet's did.
        answers: Option<MessageId>,
        /// Whether the agent began the turn by itself, as it does when background work ends.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_unprompted: bool,
    },
    TurnEnded {
        turn: TurnId,
        ending: TurnEnding,
        /// A description of the work that the turn left running, if there is any.
        background: Option<String>,
    },
    /// The work that the last turn left running has ended.
    BackgroundEnded,
    /// That work is still running, as a server does, and the task no longer waits for it.
    BackgroundLeftRunning,
    Measured(Meter),
    /// The worker has shown no activity for `silent_after`.
    WentSilent {
        /// The contents of the pane at that time.
        screen: String,
    },
    SilenceEnded,
    /// The agent shows something that the user should know of, though it holds nothing up.
    Noticed(String),
    DialogOpened(Dialog),
    DialogClosed,
    /// A command asks the host to do something.
    Requested(HostRequest),
    /// The host has carried out or refused a request.
    Answered {
        /// The `Requested` event that is answered.
        request: Cursor,
        /// Why the host refused. `None` means that it carried the request out.
        refusal: Option<String>,
    },
    WorkerEnded(WorkerExit),
}
