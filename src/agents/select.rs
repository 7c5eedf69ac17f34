//! Settles which agent a task gets, and with which permissions.

use std::str::FromStr;

use strum::VariantNames;

use super::{claude, codex, environment};
use crate::config::Config;
use crate::error::{Code, Error, Result};
use crate::model::{Agent, AgentKind, ClaudeMode, CodexApproval, CodexSandbox};
use crate::system::Environment;

/// What the command line asked for.
#[derive(Debug, Default)]
pub struct Choices {
    pub agent: Option<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub permission_mode: Option<String>,
    pub mcp: bool,
    pub extra_args: Vec<String>,
}

pub fn choose(
    choices: Choices,
    config: &Config,
    checks: &[String],
    env: &Environment,
) -> Result<Agent> {
    let name = match choices.agent.clone().or_else(|| config.agent.clone()) {
        Some(name) => name,
        None => default_agent(env)?.into(),
    };
    let mode = choices.permission_mode.as_deref();
    let (kind, program, config_dir) = match (config.agents.get(&name), name.as_str()) {
        (Some(defined), _) => {
            if mode.is_some() || choices.model.is_some() || choices.effort.is_some() {
                let flags = "--model, --effort and --permission-mode";
                return Err(Error::new(
                    Code::Usage,
                    format!("{flags} mean nothing to the command agent {name}"),
                )
                .hint("give it its own arguments after `--`"));
            }
            (
                AgentKind::Command { argv: defined.command.clone() },
                defined.command[0].as_str(),
                None,
            )
        }
        (None, claude::PROGRAM) => {
            (claude_kind(mode, config, checks, env)?, claude::PROGRAM, claude::HOME.chosen(env))
        }
        (None, codex::PROGRAM) => {
            (codex_kind(mode, config, env)?, codex::PROGRAM, codex::HOME.chosen(env))
        }
        (None, _) => {
            let defined = config.agents.keys().map(String::as_str);
            let known: Vec<_> =
                [claude::PROGRAM, codex::PROGRAM].into_iter().chain(defined).collect();
            return Err(Error::new(Code::BadInput, format!("there is no agent named {name:?}"))
                .hint(format!(
                    "use one of {}, or define it under [agents] in config.toml",
                    known.join(", ")
                )));
        }
    };
    ensure_installed(program)?;
    let Choices { model, effort, mcp, extra_args, .. } = choices;
    Ok(Agent { name, kind, profile: "default".into(), config_dir, model, effort, mcp, extra_args })
}

fn default_agent(env: &Environment) -> Result<&'static str> {
    let installed =
        || [claude::PROGRAM, codex::PROGRAM].into_iter().find(|name| which::which(name).is_ok());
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
    env: &Environment,
) -> Result<AgentKind> {
    let flag = flag
        .map(|mode| mode.parse().map_err(|_| unknown_mode(mode, ClaudeMode::VARIANTS)))
        .transpose()?;
    let mode = flag.or(config.permissions.claude).or_else(|| claude::own_mode(env));
    let allow =
        claude::allow_rules(checks).chain(config.permissions.allow.iter().cloned()).collect();
    Ok(AgentKind::Claude { mode: mode.unwrap_or(ClaudeMode::AcceptEdits), allow })
}

/// Codex has two settings, so the flag names either, or both with a comma.
fn codex_kind(flag: Option<&str>, config: &Config, env: &Environment) -> Result<AgentKind> {
    let own = |key| codex::own_setting(env, key).unwrap_or_default();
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
