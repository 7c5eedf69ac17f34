//! Chooses the permissions that Claude Code runs a task with.

use fleet_model::Agent;
use serde::{Deserialize, Serialize};
use strum::VariantNames;

use super::layers::{Author, Layers};
use super::sandbox;
use crate::agents::adapter::{Permissions, SettingsRequest, stored_settings, unknown_mode};
use crate::agents::arguments::{conflict_with_unattended, refuse_with_unattended};
use crate::config::ClaudeMode;
use crate::error::{Code, Error, Result};

/// The git commands with which a worker commits and resolves conflicts, as its briefs tell it to.
/// Each changes only the worker's own files and branch.
const GIT_COMMANDS: [&str; 8] = [
    "add",
    "commit",
    "rm",
    "mv",
    "restore",
    "checkout --ours",
    "checkout --theirs",
    "merge --continue",
];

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
    /// fleet's configuration, or else from Claude Code's own settings. The default is `acceptEdits`.
    pub fn choose(request: &SettingsRequest) -> Result<Self> {
        let SettingsRequest { mode, config, checks, .. } = request;
        let parse = |mode: &str| mode.parse().map_err(|_| unknown_mode(mode, ClaudeMode::VARIANTS));
        let asked = mode.map(parse).transpose()?;
        let own = Layers::of(&request.own)?;
        let mode = asked.or(config.permissions.claude).or_else(|| default_mode(&own));
        if request.is_unattended {
            ensure_suits_unattended(asked, mode, request.own.args)?;
        }
        Ok(Self {
            mode: mode.unwrap_or(ClaudeMode::AcceptEdits),
            allow: allow_rules(checks).chain(config.permissions.allow.iter().cloned()).collect(),
        })
    }

    /// Reads back the settings that were stored with `agent`. An unattended agent never asks. A
    /// read-only agent never asks either, and fleet allows it nothing.
    pub fn of(agent: &Agent) -> Result<Self> {
        if agent.is_read_only {
            return Ok(Self { mode: ClaudeMode::DontAsk, allow: Vec::new() });
        }
        let stored: Self = stored_settings(agent)?;
        Ok(if agent.is_unattended { Self { mode: ClaudeMode::DontAsk, ..stored } } else { stored })
    }

    /// Describes these settings for the user.
    pub fn permissions(&self) -> Permissions {
        let can_ask = !matches!(self.mode, ClaudeMode::BypassPermissions | ClaudeMode::DontAsk);
        Permissions { mode: self.mode.to_string(), can_ask }
    }
}

/// The mode that Claude Code's own settings name. A repository cannot choose a mode in which a
/// command runs with neither a rule nor a person's approval.
fn default_mode(own: &Layers) -> Option<ClaudeMode> {
    own.each("/permissions/defaultMode").find_map(|(author, mode)| {
        let mode = mode.as_str()?.parse().ok()?;
        let is_loose = matches!(mode, ClaudeMode::BypassPermissions | ClaudeMode::Auto);
        (author == Author::User || !is_loose).then_some(mode)
    })
}

/// Fails if the task is to bypass permissions, or only to plan. A bypass mode that is merely the
/// user's default is not an error, since it is not used.
fn ensure_suits_unattended(
    asked: Option<ClaudeMode>,
    mode: Option<ClaudeMode>,
    extra_args: &[String],
) -> Result<()> {
    if asked == Some(ClaudeMode::BypassPermissions) {
        return Err(conflict_with_unattended("the mode bypassPermissions"));
    }
    if mode == Some(ClaudeMode::Plan) {
        let problem = "claude is set to start in plan mode, in which only a person can let it edit";
        return Err(Error::new(Code::Usage, problem)
            .hint("to let it edit unattended, add --permission-mode acceptEdits"));
    }
    refuse_with_unattended(extra_args, &sandbox::CONFLICTING_ARGS)
}

/// The rules that let a worker commit, and run the task's checks.
fn allow_rules(checks: &[String]) -> impl Iterator<Item = String> {
    let checks = checks.iter().map(|check| check_rule(check));
    let git = GIT_COMMANDS.map(|command| format!("Bash(git {command}:*)"));
    git.into_iter().chain(["Bash(fleet mutation:*)".into()]).chain(checks)
}

/// The rule that allows this command. A `*` would be a wildcard in an exact rule, and allow far more.
/// In a prefix rule it is literal, so a command with a `*` gets such a rule.
pub fn check_rule(command: &str) -> String {
    let literal = command.replace('\\', r"\\").replace('(', r"\(").replace(')', r"\)");
    format!("Bash({literal}{})", if command.contains('*') { ":*" } else { "" })
}
