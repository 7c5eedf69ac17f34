//! The `[permissions]` table of `config.toml`. Each value is spelled as its agent spells it.

use std::collections::BTreeMap;
use std::path::PathBuf;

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
    /// The mode of each described agent, by the agent's name.
    pub modes: BTreeMap<String, String>,
    /// The hosts that an unattended worker may reach.
    pub hosts: Vec<Host>,
    /// The folders, besides its own, that an unattended worker may write to.
    pub writable: Vec<WritableDir>,
}

/// A host's name or IPv4 address, or `*.` and a domain for all of the domain's subdomains.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Host(pub String);

impl TryFrom<String> for Host {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let is_label = |label: &str| {
            !label.is_empty()
                && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        };
        if text.strip_prefix("*.").unwrap_or(&text).split('.').all(is_label) {
            return Ok(Self(text.to_lowercase()));
        }
        Err(format!(
            "{text:?} is not a host: write a name such as \"pypi.org\" or \"*.example.com\", \
             with no scheme, port or path"
        ))
    }
}

/// A folder's path, which is absolute or starts with `~/`.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct WritableDir(pub PathBuf);

impl TryFrom<String> for WritableDir {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if (text.starts_with('/') || text.starts_with("~/")) && !text.contains(['*', '?', '[']) {
            return Ok(Self(text.into()));
        }
        Err(format!("{text:?} is not a folder's path: start it with / or ~/, and use no wildcard"))
    }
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

/// Codex's `--sandbox`, from the narrowest to the widest.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum CodexSandbox {
    ReadOnly,
    WorkspaceWrite,
    DangerFullAccess,
}
