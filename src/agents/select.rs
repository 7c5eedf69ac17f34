//! Decides which agent a task gets and with which permissions, and checks that it is installed.

use std::path::PathBuf;

use fleet_model::{Agent, AgentKind, BuiltInSettings, Choices, Profile};
use fleet_process::Environment;

use super::adapter::{OwnSettings, SettingsRequest, adapter_for, built_in_names};
use super::environment;
use crate::config::Config;
use crate::error::{Code, Error, Result};

/// Chooses the agent's name: the one that was `asked` for, or else the configured default, the
/// agent that is calling fleet, or the first installed agent. Fails if the name is unknown.
pub fn choose_name(asked: Option<&str>, config: &Config, env: &Environment) -> Result<String> {
    let Some(name) = asked.or(config.agent.as_deref()) else {
        return default_agent(env).map(String::from);
    };
    let defined = config.agents.keys().map(String::as_str);
    let known: Vec<_> = built_in_names().into_iter().chain(defined).collect();
    if known.contains(&name) {
        return Ok(name.into());
    }
    Err(Error::new(Code::BadInput, format!("there is no agent named {name:?}")).hint(format!(
        "use one of {}, or define it under [agents] in config.toml",
        known.join(", ")
    )))
}

/// Combines the user's choices with a profile into the [`Agent`] that is stored with a task. Fails
/// if the choices do not suit the profile's agent, or if its program or the sandbox that it needs is
/// not installed. `project` has the folders with the repository's settings for agents.
pub fn on_profile(
    asked: &Choices,
    profile: &Profile,
    config: &Config,
    checks: &[String],
    project: &[PathBuf],
    env: &Environment,
) -> Result<Agent> {
    let name = &profile.agent;
    let Choices { model, effort, permission_mode, mcp, extra_args, unattended, .. } =
        asked.for_agent(name);
    let is_unattended = unattended == Some(true);
    let mode = permission_mode.as_deref();
    let kind = match config.agents.get(name) {
        Some(defined) => {
            if mode.is_some() || model.is_some() || effort.is_some() {
                let flags = "--model, --effort and --permission-mode";
                let problem = format!("{flags} mean nothing to the command agent {name}");
                return Err(
                    Error::new(Code::Usage, problem).hint("give it its own arguments after `--`")
                );
            }
            AgentKind::Command { argv: defined.command.clone() }
        }
        None => {
            let adapter = adapter_for(name)?;
            let home = adapter.facts().home.of(profile, env);
            let own = OwnSettings { home: &home, project, args: &extra_args };
            let request = SettingsRequest { mode, config, own, is_unattended, checks };
            let settings = adapter.choose_settings(&request)?;
            AgentKind::BuiltIn(BuiltInSettings { agent: name.clone(), settings })
        }
    };
    ensure_launchable(profile, config, env)?;
    let model = model.or(profile.model.clone());
    let agent = Agent {
        kind,
        profile: profile.clone(),
        model,
        effort,
        mcp,
        extra_args,
        is_read_only: false,
        is_unattended,
    };
    if is_unattended && agent.kind.is_built_in() {
        adapter_for(name)?.ensure_sandbox(&agent, &environment::for_worker(&agent, env.clone()))?;
    }
    Ok(agent)
}

/// Says where an unattended agent cannot enforce a limit. Empty for an agent that is attended.
pub fn sandbox_warnings(
    agent: &Agent,
    project: &[PathBuf],
    env: &Environment,
) -> Result<Vec<String>> {
    let name = agent.name();
    if !agent.is_unattended || agent.is_read_only {
        return Ok(Vec::new());
    }
    if !agent.kind.is_built_in() {
        return Ok(vec![format!(
            "fleet can neither sandbox the command agent {name} nor keep it from asking; \
             it only sets FLEET_UNATTENDED=1"
        )]);
    }
    let adapter = adapter_for(name)?;
    let home = adapter.facts().home.of(&agent.profile, env);
    let own = OwnSettings { home: &home, project, args: &agent.extra_args };
    let mut warnings = adapter.sandbox_warnings(agent, &own)?;
    if agent.mcp {
        warnings.push(format!("{name}'s MCP servers run outside its sandbox"));
    }
    Ok(warnings)
}

/// Fails unless the program that starts this profile is installed. That program is the profile's
/// wrapper if it has one, and otherwise the agent.
pub fn ensure_launchable(profile: &Profile, config: &Config, env: &Environment) -> Result<()> {
    let program =
        config.agents.get(&profile.agent).map_or(&profile.agent, |defined| &defined.command[0]);
    ensure_installed(&profile.launcher(program)[0], env)
}

fn default_agent(env: &Environment) -> Result<&'static str> {
    let installed = || built_in_names().into_iter().find(|name| env.find_program(name).is_some());
    environment::calling_agent(env).or_else(installed).ok_or_else(|| {
        Error::new(
            Code::MissingProgram,
            format!("neither {} is installed, or on PATH", built_in_names().join(" nor ")),
        )
        .hint("install one of them; `fleet demo` needs neither")
    })
}

/// Fails if `program` cannot be found with the `PATH` of `env`.
pub fn ensure_installed(program: &str, env: &Environment) -> Result<()> {
    // A relative path refers to the worktree, which does not exist yet, so it cannot be checked.
    let in_worktree = program.contains('/') && !program.starts_with('/');
    if in_worktree || env.find_program(program).is_some() {
        return Ok(());
    }
    Err(Error::new(Code::MissingProgram, format!("{program} is not installed, or not on PATH"))
        .hint("install it, or choose another agent with --agent"))
}
