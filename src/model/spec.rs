//! What is fixed when a task is spawned, out of its worker's reach.

use std::path::PathBuf;
use std::time::Duration;

use fleet_runners::RunnerKind;
use serde::{Deserialize, Serialize};

use super::{Branch, CommitId, TaskName};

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
    /// The first of the task's block of ports.
    pub port: u16,
    pub silent_after: Option<Duration>,
    pub agent: Agent,
    pub runner: RunnerKind,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RepoPaths {
    /// Identifies the repository from any of its worktrees.
    pub git_dir: PathBuf,
    /// The main checkout, or the folder of a bare repository.
    pub root: PathBuf,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Acceptance {
    pub needs_commit: bool,
    pub scope: Vec<String>,
    pub checks: Vec<String>,
    pub check_timeout: Duration,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Agent {
    pub name: String,
    pub kind: AgentKind,
    pub profile: String,
    /// The value of the agent's home variable, which selects the account. `None` unsets it.
    pub config_dir: Option<PathBuf>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub mcp: bool,
    pub extra_args: Vec<String>,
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

    /// Whether the agent keeps a record of its turns, and can stop at a permission prompt.
    pub fn is_built_in(&self) -> bool {
        !matches!(self, Self::Command { .. })
    }
}
