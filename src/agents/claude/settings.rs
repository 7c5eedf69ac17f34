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

/// Stored with each task, so this is part of the state format.
#[derive(Serialize, Deserialize)]
pub struct Settings {
    pub mode: ClaudeMode,
    /// Rules for the tools that it may use without asking, such as `Bash(git add:*)`.
    pub allow: Vec<String>,
}

impl Settings {
    pub fn choose(
        SettingsRequest { mode, config, home, checks }: &SettingsRequest,
    ) -> Result<Self> {
        let parse = |mode: &str| mode.parse().map_err(|_| unknown_mode(mode, ClaudeMode::VARIANTS));
        let own = || accounts_own(home)["permissions"]["defaultMode"].as_str()?.parse().ok();
        let mode = mode.map(parse).transpose()?.or(config.permissions.claude).or_else(own);
        Ok(Self {
            mode: mode.unwrap_or(ClaudeMode::AcceptEdits),
            allow: allow_rules(checks).chain(config.permissions.allow.iter().cloned()).collect(),
        })
    }

    /// A read-only agent can still read, and is refused everything else without a prompt.
    pub fn of(agent: &Agent) -> Result<Self> {
        if agent.is_read_only {
            return Ok(Self { mode: ClaudeMode::DontAsk, allow: Vec::new() });
        }
        stored_settings(agent)
    }

    pub fn permissions(&self) -> Permissions {
        let can_ask = !matches!(self.mode, ClaudeMode::BypassPermissions | ClaudeMode::DontAsk);
        let remedy = r#"add `allow` rules, or claude = "dontAsk" to refuse whatever has none"#;
        Permissions { mode: self.mode.to_string(), to_avoid_prompts: can_ask.then_some(remedy) }
    }
}

/// Lets the worker commit, and run exactly the task's checks.
fn allow_rules(checks: &[String]) -> impl Iterator<Item = String> {
    let exact = |check: &String| {
        let literal = check.replace('\\', r"\\").replace('(', r"\(").replace(')', r"\)");
        format!("Bash({literal})")
    };
    // In a rule, `*` would allow far more than the check.
    let checks = checks.iter().filter(|check| !check.contains('*')).map(exact);
    ["Bash(git add:*)", "Bash(git commit:*)"].map(String::from).into_iter().chain(checks)
}

/// The account's own settings.json. One that cannot be read counts as empty.
pub fn accounts_own(home: &Path) -> Value {
    let text = files::read_text(&home.join("settings.json"), 1 << 24).unwrap_or_default();
    Value::Object(serde_json::from_str(&text).unwrap_or_default())
}
