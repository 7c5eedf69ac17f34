//! Chooses the permissions that Claude Code runs a task with.

use std::path::Path;

use fleet_model::Agent;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::VariantNames;

use crate::agents::adapter::{Permissions, SettingsRequest, stored_settings, unknown_mode};
use crate::config::ClaudeMode;
use crate::error::Result;
use crate::system::files;

/// Claude Code's permissions for one task. They are stored with the task, so this type is part of
/// the state format.
#[derive(Serialize, Deserialize)]
pub struct Settings {
    pub mode: ClaudeMode,
    /// Rules for the tools that the agent may use without asking, such as `Bash(git add:*)`.
    pub allow: Vec<String>,
}

impl Settings {
    /// Chooses a new task's permissions. The mode comes from `--permission-mode`, or else from
    /// fleet's configuration, or else from the account's settings. The default is `acceptEdits`.
    pub fn choose(
        SettingsRequest { mode, config, home, checks }: &SettingsRequest,
    ) -> Result<Self> {
        let parse = |mode: &str| mode.parse().map_err(|_| unknown_mode(mode, ClaudeMode::VARIANTS));
        let account_default =
            || account_settings(home)["permissions"]["defaultMode"].as_str()?.parse().ok();
        let mode =
            mode.map(parse).transpose()?.or(config.permissions.claude).or_else(account_default);
        Ok(Self {
            mode: mode.unwrap_or(ClaudeMode::AcceptEdits),
            allow: allow_rules(checks).chain(config.permissions.allow.iter().cloned()).collect(),
        })
    }

    /// Reads back the settings that were stored with `agent`. A read-only agent gets fixed settings
    /// instead, under which fleet allows nothing and the agent never asks.
    pub fn of(agent: &Agent) -> Result<Self> {
        if agent.is_read_only {
            return Ok(Self { mode: ClaudeMode::DontAsk, allow: Vec::new() });
        }
        stored_settings(agent)
    }

    /// Describes these settings for the user.
    pub fn permissions(&self) -> Permissions {
        let can_ask = !matches!(self.mode, ClaudeMode::BypassPermissions | ClaudeMode::DontAsk);
        let remedy = r#"add `allow` rules, or claude = "dontAsk" to refuse whatever has none"#;
        Permissions { mode: self.mode.to_string(), to_avoid_prompts: can_ask.then_some(remedy) }
    }
}

/// The rules that let a worker commit, and run exactly the task's checks.
fn allow_rules(checks: &[String]) -> impl Iterator<Item = String> {
    let exact_rule = |check: &String| {
        let literal = check.replace('\\', r"\\").replace('(', r"\(").replace(')', r"\)");
        format!("Bash({literal})")
    };
    // A check that contains `*` gets no rule, because there it would be a wildcard that allows far
    // more.
    let checks = checks.iter().filter(|check| !check.contains('*')).map(exact_rule);
    ["Bash(git add:*)", "Bash(git commit:*)"].map(String::from).into_iter().chain(checks)
}

/// Reads the account's own settings.json. A file that cannot be read or parsed counts as empty.
pub fn account_settings(home: &Path) -> Value {
    let text = files::read_text(&home.join("settings.json"), 1 << 24).unwrap_or_default();
    Value::Object(serde_json::from_str(&text).unwrap_or_default())
}
