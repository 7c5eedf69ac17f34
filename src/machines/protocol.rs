//! The messages between the fleet at home and the fleet on a far machine.
//!
//! Home opens each task with [`ToFar::Place`] or [`ToFar::Watch`]. From then on, the far side sends an
//! [`Update`] whenever the copy has new events. The answer to a [`Request`] is one of those events, so it
//! arrives after all that the request has caused, and survives a cut link as they do.

use std::collections::BTreeMap;
use std::path::PathBuf;

use fleet_model::{
    Agent, CommitId, Cursor, Event, FarCopy, FarFault, FarKey, FarRequest, MessageId, Messages,
    RunnerKind, Session, Spec, Task, TaskId, TaskName, Terms,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::config::agent::AgentDefinition;
use crate::config::{ClaudeMode, CodexApproval, CodexSandbox};
use crate::git::Identity;

/// Raise this with any change to a message, or to an event that crosses the link. Both sides must have the
/// same number.
pub const VERSION: u32 = 1;

/// The line with which `fleet serve` begins. Whatever a shell has printed before it is skipped.
pub fn greeting() -> String {
    format!("FLEET-SERVES {VERSION}")
}

/// What `fleet serve` is started for.
#[derive(Serialize, Deserialize)]
pub struct Purpose {
    /// Set in a pod, whose fleet keeps its files apart from those of any other pod on the same volume.
    pub pod: Option<FarKey>,
    pub job: Job,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Job {
    /// Speak this protocol.
    Link,
    /// Show the task's pane on the caller's terminal.
    Attach(Address),
    /// Run a command in the task's worktree, or with none a shell.
    Shell(Address, Vec<String>),
}

/// All that the far side needs to find a task's copy.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Address {
    /// The task's id at home, by which the far side names it in its replies.
    pub id: TaskId,
    pub clone: String,
    pub name: TaskName,
    pub key: FarKey,
}

impl Address {
    /// `None` for a task on this machine.
    pub fn of(task: &Task) -> Option<Self> {
        let placement = task.spec.placement.clone()?;
        Some(Self {
            id: task.id,
            clone: placement.clone,
            name: task.name().clone(),
            key: placement.key,
        })
    }
}

/// How much of a copy has reached home.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Position {
    /// The id of the far ledger. A cursor means nothing in any other, such as that of a new pod.
    pub ledger: String,
    pub cursor: Cursor,
    /// The far worktree's commit.
    pub head: Option<CommitId>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToFar {
    /// Make a copy of the task unless there is one, and watch it. The frame's archive has the files under
    /// [`CHECKOUT_FOLDER`] and [`ATTACHMENTS_FOLDER`].
    Place(Box<Order>),
    Watch {
        task: Address,
        position: Position,
    },
    Request(Box<Request>),
    Query {
        id: String,
        query: Query,
    },
}

/// The folder of an order's archive with the files that go into the far clone's checkout.
pub const CHECKOUT_FOLDER: &str = "checkout";
/// The folder of an order's archive with the files that the user has attached.
pub const ATTACHMENTS_FOLDER: &str = "attachments";

/// Everything from which the far side makes a copy. It has no variable and no sign-in of the user's.
#[derive(Serialize, Deserialize)]
pub struct Order {
    pub task: Address,
    pub position: Position,
    pub spec: Spec,
    /// The commit that the task's branch is at.
    pub head: CommitId,
    /// A commit with the uncommitted files of an earlier copy.
    pub snapshot: Option<CommitId>,
    /// The tip of the branch that the task began from.
    pub base_tip: Option<CommitId>,
    pub session: Session,
    pub messages: Messages,
    pub texts: Vec<(MessageId, String)>,
    /// The scratch folder that the texts name, which the far side replaces with its own.
    pub scratch: PathBuf,
    pub repository: RepositorySettings,
    pub agent: AgentSettings,
}

impl Order {
    /// The commits that the far side needs.
    pub fn commits(&self) -> Vec<CommitId> {
        let always = [&self.spec.base, self.spec.first_commit(), &self.head];
        always.into_iter().chain(&self.snapshot).chain(&self.base_tip).cloned().collect()
    }
}

/// What the far clone takes over from the repository at home.
#[derive(Serialize, Deserialize)]
pub struct RepositorySettings {
    pub identity: Identity,
    /// The commits at which a shallow repository's history ends.
    pub shallow: Vec<String>,
    /// The lines for `info/exclude`.
    pub exclude: Vec<String>,
}

/// The user's settings for the task's agent. Where the far machine has its own, those apply.
#[derive(Serialize, Deserialize)]
pub struct AgentSettings {
    /// The user's own definition of the agent, whose command line has `~/` for the home folder.
    pub definition: Option<AgentDefinition>,
    /// The mode of a described agent.
    pub mode: Option<String>,
    pub claude: Option<ClaudeMode>,
    pub allow: Vec<String>,
    pub codex: Option<CodexApproval>,
    pub codex_sandbox: Option<CodexSandbox>,
}

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub task: Address,
    pub id: Cursor,
    pub request: FarRequest,
    /// The terms as home has them now.
    pub terms: Terms,
    /// As in [`Order`]. It is left out where the request does not depend on it.
    pub base_tip: Option<CommitId>,
}

impl Request {
    /// The commits that the far side needs.
    pub fn commits(&self) -> Vec<CommitId> {
        self.request.commits().into_iter().chain(self.base_tip.clone()).collect()
    }
}

/// A question that changes nothing, and so is in neither ledger.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Query {
    Ping,
    Describe,
    Screen(Address),
    /// Asks for the worktree's files as a commit. `last` is the snapshot that home has.
    Snapshot {
        task: Address,
        last: Option<Snapshot>,
    },
}

impl Query {
    pub fn task(&self) -> Option<&Address> {
        match self {
            Self::Ping | Self::Describe => None,
            Self::Screen(task) | Self::Snapshot { task, .. } => Some(task),
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToHome {
    /// The frame's pack has the commits that the update names. Its archive has the files that a removed copy
    /// has left.
    Update(Box<Update>),
    /// The far side has no copy of this task.
    Unknown(TaskId),
    NotPlaced {
        task: TaskId,
        fault: FarFault,
    },
    /// The request could not even be given an answer in the far ledger.
    NotAnswered {
        task: TaskId,
        request: Cursor,
        fault: FarFault,
    },
    /// The order, or this request, has to be sent again with a pack. The far clone has the commits `haves`.
    Lacks {
        task: TaskId,
        request: Option<Cursor>,
        haves: Vec<CommitId>,
    },
    Reply {
        id: String,
        reply: Result<Reply, FarFault>,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Update {
    pub task: TaskId,
    /// The cursor that the events follow.
    pub after: Cursor,
    /// The position after this update.
    pub position: Position,
    /// Set in the reply to an order.
    pub placed: Option<Placed>,
    pub events: Vec<(Cursor, Event)>,
    /// The output of the checks that the events name, by its path on the far machine.
    pub logs: BTreeMap<PathBuf, String>,
}

#[derive(Serialize, Deserialize)]
pub struct Placed {
    pub agent: Agent,
    pub runner: RunnerKind,
    pub copy: FarCopy,
    /// Whether the copy was made from the order, as opposed to found on a volume.
    pub is_new: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Pong,
    Description(Description),
    Screen { styled: String, title: String },
    Snapshot(Snapshot),
}

/// A worktree's files at one moment.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    /// A commit with the files. It is `head` itself if nothing is uncommitted.
    pub commit: CommitId,
    pub head: CommitId,
    /// The worker's files that have not been added to git.
    pub untracked: Vec<String>,
    pub at: Timestamp,
}

/// What `fleet machines` shows of a machine.
#[derive(Default, Serialize, Deserialize)]
pub struct Description {
    pub version: String,
    /// The load average of the last minute.
    pub load: Option<f64>,
    pub cores: Option<usize>,
    pub free_memory_mb: Option<u64>,
    pub findings: Vec<Finding>,
}

/// The state of one thing that workers need, such as tmux or an agent's sign-in.
#[derive(Serialize, Deserialize)]
pub struct Finding {
    pub subject: String,
    pub detail: String,
    /// `None` if all is well.
    pub remedy: Option<String>,
    /// Whether no task can run until this is mended.
    pub is_fatal: bool,
}
