//! Chooses the approval policy and the sandbox that Codex runs a task with.

use std::path::Path;

use fleet_model::Agent;
use serde::{Deserialize, Serialize};
use strum::VariantNames;

use crate::agents::adapter::{Permissions, SettingsRequest, stored_settings, unknown_mode};
use crate::config::{CodexApproval, CodexSandbox};
use crate::error::Result;
use crate::system::files;

/// Stored with each task, so this is part of the state format.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Settings {
    pub approval: CodexApproval,
    pub sandbox: CodexSandbox,
}

impl Settings {
    /// `--permission-mode` names either setting, or both with a comma.
    pub fn choose(SettingsRequest { mode, config, home, .. }: &SettingsRequest) -> Result<Self> {
        let own = |key| accounts_own(home, key).unwrap_or_default();
        let approval = config.permissions.codex.or(own("approval_policy").parse().ok());
        let sandbox = config.permissions.codex_sandbox.or(own("sandbox_mode").parse().ok());
        let mut settings = Self {
            approval: approval.unwrap_or(CodexApproval::OnRequest),
            sandbox: sandbox.unwrap_or(CodexSandbox::WorkspaceWrite),
        };
        for word in mode.iter().flat_map(|mode| mode.split(',')).map(str::trim) {
            if let Ok(approval) = word.parse() {
                settings.approval = approval;
            } else if let Ok(sandbox) = word.parse() {
                settings.sandbox = sandbox;
            } else {
                return Err(unknown_mode(
                    word,
                    &[CodexApproval::VARIANTS, CodexSandbox::VARIANTS].concat(),
                ));
            }
        }
        Ok(settings)
    }

    /// A read-only agent can still read, and is refused everything else without a prompt.
    pub fn of(agent: &Agent) -> Result<Self> {
        if agent.is_read_only {
            return Ok(Self { approval: CodexApproval::Never, sandbox: CodexSandbox::ReadOnly });
        }
        stored_settings(agent)
    }

    pub fn permissions(self) -> Permissions {
        let Self { approval, sandbox } = self;
        let remedy = r#"set codex = "never", which keeps the sandbox"#;
        Permissions {
            mode: format!("{approval}, {sandbox}"),
            to_avoid_prompts: (approval != CodexApproval::Never).then_some(remedy),
        }
    }
}

/// A top-level setting from the account's own config.toml.
pub fn accounts_own(home: &Path, key: &str) -> Option<String> {
    let text = files::read_text(&home.join("config.toml"), 1 << 24).ok()?;
    text.parse::<toml::Table>().ok()?.get(key)?.as_str().map(String::from)
}
