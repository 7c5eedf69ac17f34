//! One launch of an agent, and the requests that commands make of its host.

use serde::{Deserialize, Serialize};

use crate::base::{Cursor, Key, Pane, WorkerId};

/// One launch of an agent for a task.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Worker {
    pub id: WorkerId,
    #[serde(rename = "life")]
    pub status: WorkerStatus,
    /// `None` until the pane is open, and for a headless run.
    pub pane: Option<Pane>,
    /// Whether this worker has started at least one turn.
    pub took_a_turn: bool,
    /// The dialog that the agent is showing, if any.
    pub dialog: Option<Dialog>,
    /// What the user should know of the latest turn, though it holds nothing up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notice: Option<String>,
    /// A description of the work that the last turn left running, until that work ends.
    pub background: Option<String>,
    /// That description, once the task has stopped waiting for the work to end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub left_running: Option<String>,
    /// Why the next message cannot be delivered. `None` means that nothing is in the way.
    pub held: Option<String>,
    /// Whether the held message has been submitted, so that it may have arrived after all.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacks_receipt: bool,
    /// While the worker is silent, the `WentSilent` event that holds its screen.
    pub silence: Option<Cursor>,
    /// The requests that the host has not answered yet, each with the event that made it.
    pub requests: Vec<(Cursor, HostRequest)>,
}

/// Whether a worker is starting, running or gone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkerStatus {
    /// The launch is recorded, but the host has not reported that it is running.
    Launching,
    Alive,
    Ended(WorkerExit),
}

/// How a worker ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkerExit {
    /// fleet ended the worker on purpose, as `fleet settle` does.
    Settled,
    /// The agent exited by itself, or a person quit it.
    Quit {
        /// How the process ended, worded to follow the agent's name in a sentence.
        how: String,
        last_output: String,
    },
    /// Set-up failed or the agent could not be started, for this reason.
    Failed(String),
    /// The pane was closed, or the host was killed.
    Vanished,
}

/// A prompt or menu in the agent's interface that waits for a person.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Dialog {
    pub kind: DialogKind,
    /// What the dialog asks.
    pub text: String,
}

/// The kind of a dialog, which decides whether fleet may press keys in it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DialogKind {
    /// A permission prompt, or any dialog during a turn that fleet cannot tell apart from that.
    Permission,
    /// A question from the agent to the user.
    Question,
    /// A dialog that the agent shows before it takes its first prompt.
    Startup,
    /// A menu of the agent's own interface.
    Menu,
}

/// Something that a command asks a host to do, because only the host writes to its pane.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HostRequest {
    Press(Key),
    /// End the agent. With `force`, do so even if the agent is not idle.
    Settle {
        force: bool,
        /// Whether to refuse unless the agent's prompt is showing and empty.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        keeps_draft: bool,
    },
}
