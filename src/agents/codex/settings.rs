//! Chooses the approval policy and the sandbox that Codex runs a task with.

use std::path::Path;

use fleet_model::Agent;
use serde::{Deserialize, Serialize};
use strum::VariantNames;

use crate::agents::adapter::{Permissions, SettingsRequest, stored_settings, unknown_mode};
use crate::config::{CodexApproval, CodexSandbox};
use crate::error::Result;
use crate::system::files;

/// Codex's permissions for one task. They are stored with the task, so this type is part of the
/// state format.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Settings {
    pub approval: CodexApproval,
    pub sandbox: CodexSandbox,
}

impl Settings {
    /// Chooses a new task's permissions. Each setting comes from `--permission-mode`, or else from
    /// fleet's configuration, or else from the account's. `--permission-mode` names either setting,
    /// or both with a comma between them.
    pub fn choose(SettingsRequest { mode, config, home, .. }: &SettingsRequest) -> Result<Self> {
        let of_account = |key| account_setting(home, key).unwrap_or_default();
        let approval = config.permissions.codex.or(of_account("approval_policy").parse().ok());
        let sandbox = config.permissions.codex_sandbox.or(of_account("sandbox_mode").parse().ok());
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

    /// Reads back the settings that were stored with `agent`. A read-only agent gets fixed settings
    /// instead, under which it can read, and is refused everything else without a prompt.
    pub fn of(agent: &Agent) -> Result<Self> {
        if agent.is_read_only {
            return Ok(Self { approval: CodexApproval::Never, sandbox: CodexSandbox::ReadOnly });
        }
        stored_settings(agent)
    }

    /// Describes these settings for the user.
    pub fn permissions(self) -> Permissions {
        let Self { approval, sandbox } = self;
        let remedy = r#"set codex = "never", which keeps the sandbox"#;
        Permissions {
            mode: format!("{approval}, {sandbox}"),
            to_avoid_prompts: (approval != CodexApproval::Never).then_some(remedy),
        }
    }
}

/// Reads a top-level string from the account's own config.toml. `None` if it is not set, or if the
/// file cannot be read.
pub fn account_setting(home: &Path, key: &str) -> Option<String> {
    let text = files::read_text(&home.join("config.toml"), 1 << 24).ok()?;
    text.parse::<toml::Table>().ok()?.get(key)?.as_str().map(String::from)
}
