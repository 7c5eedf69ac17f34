//! The agent that a task runs, and what the user asked of it.

use serde::{Deserialize, Serialize};

use super::{Profile, ProfileName};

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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnLimit {
    Handover,
    Wait,
    Stop,
}
