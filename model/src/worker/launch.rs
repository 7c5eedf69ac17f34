//! One launch of an agent in a pane, and the things that commands ask of its host.

use serde::{Deserialize, Serialize};

use crate::base::{Cursor, Key, Pane, WorkerId};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Worker {
    pub id: WorkerId,
    pub life: WorkerStatus,
    pub pane: Option<Pane>,
    pub took_a_turn: bool,
    pub dialog: Option<Dialog>,
    pub background: Option<String>,
    /// Why the next message cannot be delivered.
    pub held: Option<String>,
    /// The event that holds its screen, while it shows no sign of life.
    pub silence: Option<Cursor>,
    pub requests: Vec<(Cursor, HostRequest)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkerStatus {
    Launching,
    Alive,
    Ended(WorkerExit),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkerExit {
    Settled,
    /// The agent ended by itself, or by a person's hand.
    Quit {
        how: String,
        last_output: String,
    },
    /// The agent could not be started.
    Failed(String),
    /// The pane was closed, or the host was killed.
    Vanished,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Dialog {
    pub kind: DialogKind,
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DialogKind {
    /// Also any dialog in mid-turn that fleet cannot tell from one.
    Permission,
    Question,
    Startup,
    Menu,
}

/// What a command asks of a host, which is the only writer to its pane.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HostRequest {
    Press(Key),
    Settle { force: bool },
}
