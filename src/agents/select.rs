//! Settles which agent a task gets, and with which permissions.

use std::path::Path;
use std::str::FromStr;

use strum::VariantNames;

use super::{claude, codex, environment};
use crate::config::Config;
use crate::error::{Code, Error, Result};
use crate::system::Environment;
use fleet_model::{Agent, AgentKind, Choices, ClaudeMode, CodexApproval, CodexSandbox, Profile};

/// The agent that was asked for, else the configured one, else the caller's or an installed one.
pub fn name_of(asked: Option<&str>, config: &Config, env: &Environment) -> Result<String> {
    let Some(name) = asked.or(config.agent.as_deref()) else {
        return default_agent(env).map(String::from);
    };
    let defined = config.agents.keys().map(String::as_str);
    let known: Vec<_> = BUILT_IN.into_iter().chain(defined).collect();
    if known.contains(&name) {
        return Ok(name.into());
    }
    Err(Error::new(Code::BadInput, format!("there is no agent named {name:?}")).hint(format!(
        "use one of {}, or define it under [agents] in config.toml",
        known.join(", ")
    )))
}

pub const BUILT_IN: [&str; 2] = [claude::PROGRAM, codex::PROGRAM];

/// What the user's choices come to on one profile.
pub fn on_profile(
    asked: &Choices,
    profile: &Profile,
    config: &Config,
    checks: &[String],
    env: &Environment,
) -> Result<Agent> {
    let name = &profile.agent;
    let Choices { model, effort, permission_mode, mcp, extra_args, .. } = asked.for_agent(name);
    let mode = permission_mode.as_deref();
    let kind = match config.agents.get(name) {
        Some(_) if mode.is_some() || model.is_some() || effort.is_some() => {
            let flags = "--model, --effort and --permission-mode";
            return Err(Error::new(
                Code::Usage,
                format!("{flags} mean nothing to the command agent {name}"),
            )
            .hint("give it its own arguments after `--`"));
        }
        Some(defined) => AgentKind::Command { argv: defined.command.clone() },
        None if name == claude::PROGRAM => {
            claude_kind(mode, config, checks, &claude::HOME.of(profile, env))?
        }
        None => codex_kind(mode, config, &codex::HOME.of(profile, env))?,
    };
    ensure_launchable(profile, config)?;
    let model = model.or(profile.model.clone());
    Ok(Agent { kind, profile: profile.clone(), model, effort, mcp, extra_args })
}

pub fn ensure_launchable(profile: &Profile, config: &Config) -> Result<()> {
    let program = config.agents.get(&profile.agent).map_or(&profile.agent, |it| &it.command[0]);
    ensure_installed(&profile.launcher(program)[0])
}

fn default_agent(env: &Environment) -> Result<&'static str> {
    let installed = || BUILT_IN.into_iter().find(|name| which::which(name).is_ok());
    environment::calling_agent(env).or_else(installed).ok_or_else(|| {
        Error::new(Code::MissingProgram, "neither claude nor codex is installed, or on PATH")
            .hint("install one of them; `fleet demo` needs neither")
    })
}

pub fn ensure_installed(program: &str) -> Result<()> {
    // A relative path is looked for in the worktree, which does not exist yet.
    let in_worktree = program.contains('/') && !program.starts_with('/');
    if in_worktree || which::which(program).is_ok() {
        return Ok(());
    }
    Err(Error::new(Code::MissingProgram, format!("{program} is not installed, or not on PATH"))
        .hint("install it, or choose another agent with --agent"))
}

fn claude_kind(
    flag: Option<&str>,
    config: &Config,
    checks: &[String],
    home: &Path,
) -> Result<AgentKind> {
    let flag = flag
        .map(|mode| mode.parse().map_err(|_| unknown_mode(mode, ClaudeMode::VARIANTS)))
        .transpose()?;
    let mode = flag.or(config.permissions.claude).or_else(|| claude::own_mode(home));
    let allow =
        claude::allow_rules(checks).chain(config.permissions.allow.iter().cloned()).collect();
    Ok(AgentKind::Claude { mode: mode.unwrap_or(ClaudeMode::AcceptEdits), allow })
}

/// Codex has two settings, so the flag names either, or both with a comma.
fn codex_kind(flag: Option<&str>, config: &Config, home: &Path) -> Result<AgentKind> {
    let own = |key| codex::own_setting(home, key).unwrap_or_default();
    let mut approval = config
        .permissions
        .codex
        .or(own("approval_policy").parse().ok())
        .unwrap_or(CodexApproval::OnRequest);
    let mut sandbox = config
        .permissions
        .codex_sandbox
        .or(own("sandbox_mode").parse().ok())
        .unwrap_or(CodexSandbox::WorkspaceWrite);
    for word in flag.into_iter().flat_map(|flag| flag.split(',')).map(str::trim) {
        match (CodexApproval::from_str(word), CodexSandbox::from_str(word)) {
            (Ok(named), _) => approval = named,
            (_, Ok(named)) => sandbox = named,
            _ => {
                return Err(unknown_mode(
                    word,
                    &[CodexApproval::VARIANTS, CodexSandbox::VARIANTS].concat(),
                ));
            }
        }
    }
    Ok(AgentKind::Codex { approval, sandbox })
}

fn unknown_mode(mode: &str, known: &[&str]) -> Error {
    Error::new(Code::Usage, format!("this agent has no permission mode {mode:?}"))
        .hint(format!("use one of {}", known.join(", ")))
}
