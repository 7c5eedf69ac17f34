//! The `[permissions]` table of `config.toml`. Each value is spelled as its agent spells it.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

/// The permissions that workers get unless `--permission-mode` says otherwise.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Permissions {
    pub claude: Option<ClaudeMode>,
    /// More rules for the tools that Claude Code may use without asking.
    pub allow: Vec<String>,
    pub codex: Option<CodexApproval>,
    pub codex_sandbox: Option<CodexSandbox>,
}

/// Claude Code's `--permission-mode`.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames,
)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
pub enum ClaudeMode {
    AcceptEdits,
    Auto,
    BypassPermissions,
    Default,
    DontAsk,
    Manual,
    Plan,
}

/// Codex's `--ask-for-approval`.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum CodexApproval {
    OnRequest,
    Never,
}

/// Codex's `--sandbox`.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum CodexSandbox {
    ReadOnly,
    WorkspaceWrite,
    DangerFullAccess,
}
