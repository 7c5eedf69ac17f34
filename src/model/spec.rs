//! What is fixed when a task is spawned, out of its worker's reach.

use std::path::PathBuf;
use std::time::Duration;

use fleet_runners::RunnerKind;
use serde::{Deserialize, Serialize};

use super::{Acceptance, Aide, Branch, CommitId, Profile, ProfileName, TaskId, TaskName};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    pub name: TaskName,
    pub repo: RepoPaths,
    pub base: CommitId,
    /// The full name of the branch that the base was taken from, if it was one.
    pub base_ref: Option<String>,
    pub branch: Branch,
    pub worktree: PathBuf,
    pub acceptance: Acceptance,
    /// The remote that checked work is pushed to.
    pub push_to: Option<String>,
    pub setup: Vec<String>,
    /// The first of the task's block of ports, once it has one.
    pub port: Option<u16>,
    pub silent_after: Option<Duration>,
    pub asked: Choices,
    /// What `asked` came to on the present profile.
    pub agent: Agent,
    pub on_limit: OnLimit,
    pub runner: RunnerKind,
    pub headless: Option<Headless>,
    pub aide: Option<Aide>,
    /// Where the agent and the task's own checks run, from the repository's root. `None` is the root.
    #[serde(default)]
    pub dir: Option<PathBuf>,
    /// The task whose worker spawned this one, and so may change it.
    #[serde(default)]
    pub spawned_by: Option<TaskId>,
}

impl Spec {
    /// A headless run, an aide and a task that has not started have none.
    pub fn has_branch(&self) -> bool {
        !self.branch.0.is_empty()
    }

    /// Where the agent runs, and finds its messages.
    pub fn folder(&self) -> PathBuf {
        match (&self.headless, &self.dir) {
            (Some(run), _) => run.folder.clone(),
            (None, Some(dir)) => self.worktree.join(dir),
            (None, None) => self.worktree.clone(),
        }
    }
}

/// A run with no pane, branch or worktree. Its spec's `worktree` is a path where nothing is, so
/// that nothing which clears worktrees away can ever reach the user's folder.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Headless {
    pub folder: PathBuf,
    pub artifact: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnLimit {
    Handover,
    Wait,
    Stop,
}

/// What the user asked for.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Choices {
    pub agent: Option<String>,
    pub profile: Option<ProfileName>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub permission_mode: Option<String>,
    pub mcp: bool,
    pub extra_args: Vec<String>,
}

impl Choices {
    /// One agent's model, mode and arguments mean nothing to another.
    pub fn for_agent(&self, agent: &str) -> Self {
        match &self.agent {
            Some(asked) if asked != agent => Self { mcp: self.mcp, ..Self::default() },
            _ => self.clone(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RepoPaths {
    /// Identifies the repository from any of its worktrees.
    pub git_dir: PathBuf,
    /// The main checkout, or the folder of a bare repository.
    pub root: PathBuf,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Agent {
    pub kind: AgentKind,
    pub profile: Profile,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub mcp: bool,
    pub extra_args: Vec<String>,
}

impl Agent {
    pub fn name(&self) -> &str {
        &self.profile.agent
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentKind {
    Claude { mode: ClaudeMode, allow: Vec<String> },
    Codex { approval: CodexApproval, sandbox: CodexSandbox },
    Command { argv: Vec<String> },
}

macro_rules! setting {
    ($name:ident, $case:literal, $($variant:ident),+) => {
        /// Spelled as the agent spells it.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
        #[derive(strum::Display, strum::EnumString, strum::VariantNames)]
        #[serde(rename_all = $case)]
        #[strum(serialize_all = $case)]
        pub enum $name {
            $($variant),+
        }
    };
}

setting!(
    ClaudeMode,
    "camelCase",
    AcceptEdits,
    Auto,
    BypassPermissions,
    Default,
    DontAsk,
    Manual,
    Plan
);
setting!(CodexApproval, "kebab-case", OnRequest, Never);
setting!(CodexSandbox, "kebab-case", ReadOnly, WorkspaceWrite, DangerFullAccess);

impl AgentKind {
    pub fn permission_mode(&self) -> Option<String> {
        match self {
            Self::Claude { mode, .. } => Some(mode.to_string()),
            Self::Codex { approval, sandbox } => Some(format!("{approval}, {sandbox}")),
            Self::Command { .. } => None,
        }
    }

    pub fn can_stop_to_ask(&self) -> bool {
        match self {
            Self::Claude { mode, .. } => {
                !matches!(mode, ClaudeMode::BypassPermissions | ClaudeMode::DontAsk)
            }
            Self::Codex { approval, .. } => *approval != CodexApproval::Never,
            Self::Command { .. } => false,
        }
    }

    /// It can still read, and is refused the rest without a prompt.
    pub fn forbid_edits(&mut self) {
        match self {
            Self::Claude { mode, allow } => (*mode, *allow) = (ClaudeMode::DontAsk, Vec::new()),
            Self::Codex { approval, sandbox } => {
                (*approval, *sandbox) = (CodexApproval::Never, CodexSandbox::ReadOnly)
            }
            Self::Command { .. } => {}
        }
    }

    /// Whether the agent keeps a record of its turns, and can stop at a permission prompt.
    pub fn is_built_in(&self) -> bool {
        !matches!(self, Self::Command { .. })
    }
}
