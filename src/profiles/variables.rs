//! Sets the environment variables that make an agent use a profile's account. Their values may be
//! secrets, so they are only ever held in memory.

use std::ffi::{OsStr, OsString};
use std::time::Duration;

use fleet_model::{Profile, ProfileSource};
use fleet_process::Environment;

use crate::agents::environment::{home_of, is_account_variable, is_account_variable_of};
use crate::config::{Config, ProfileConfig, Setting};
use crate::error::{Code, Error, Result};
use crate::system::shell;

/// How long a command that prints a secret may take. A person may have to unlock a keychain.
const SECRET_COMMAND_TIMEOUT: Duration = Duration::from_secs(60);

/// Returns the caller's environment with the profile's account in place of the caller's, and with
/// the profile's git identity. This runs any commands that the profile uses to fetch secrets.
pub fn environment_for(
    profile: &Profile,
    config: &Config,
    caller_env: &Environment,
) -> Result<Environment> {
    let mut env = caller_env.clone();
    if profile.source == ProfileSource::Caller {
        return Ok(env);
    }
    // Only a described agent's own workers lose its variables, since a project may use such a key for itself.
    let is_own = |name: &OsStr| {
        profile.is_built_in && is_account_variable_of(&profile.agent, name) == Some(true)
    };
    env.retain(|name, _| !is_account_variable(name) && !is_own(name));
    remove_profile_secrets(&mut env, config);
    // clausona sets the variables of its own profiles when it starts the agent.
    if profile.source != ProfileSource::Config {
        return Ok(env);
    }
    let name = &profile.name;
    let definition = config.profiles.get(name).ok_or_else(|| {
        Error::new(Code::UnknownProfile, format!("the profile {name} is no longer in config.toml"))
            .hint("put it back, or move the task with `fleet handover`")
    })?;
    for (variable, setting) in &definition.env {
        let value = value_of(setting, caller_env).map_err(|why| {
            Error::new(Code::NoProfile, format!("the profile {name} cannot set {variable}: {why}"))
                .hint(format!("see `env` under [profiles.{name}] in config.toml"))
        })?;
        match value {
            Some(value) => env.insert(variable.into(), value),
            None => env.remove(OsStr::new(variable)),
        };
    }
    if let Some(git) = &definition.git {
        for role in ["AUTHOR", "COMMITTER"] {
            env.insert(format!("GIT_{role}_NAME").into(), git.name.clone().into());
            env.insert(format!("GIT_{role}_EMAIL").into(), git.email.clone().into());
        }
    }
    Ok(env)
}

/// As [`environment_for`], for a main agent. It starts workers on other accounts, so it keeps the
/// variables that other profiles copy and those of other agents, unless they would sign it in.
pub fn main_agents_environment(
    profile: &Profile,
    config: &Config,
    caller_env: &Environment,
) -> Result<Environment> {
    let mut env = environment_for(profile, config, caller_env)?;
    let own_settings = config.profiles.get(&profile.name).map(|definition| &definition.env);
    let is_set_by_profile =
        |name: &OsStr| own_settings.is_some_and(|own| own.keys().any(|it| name == it.as_str()));
    let is_copied = |name: &OsStr| {
        let mut settings = config.profiles.values().flat_map(|profile| profile.env.values());
        settings.any(|it| matches!(it, Setting::Variable(source) if name == source.as_str()))
    };
    for (name, value) in caller_env.iter().filter(|(name, _)| !is_set_by_profile(name)) {
        let is_kept = if is_account_variable(name) {
            is_account_variable_of(&profile.agent, name) == Some(false)
        } else {
            is_copied(name)
        };
        if is_kept {
            env.insert(name.clone(), value.clone());
        }
    }
    if profile.is_built_in
        && let Some((home, folder)) = home_of(&profile.agent).zip(profile.config_dir.as_ref())
    {
        home.choose(folder, &mut env);
    }
    Ok(env)
}

/// Removes every profile's secrets, since no worker needs those of another profile. A secret can
/// be there under two names: the variable that a profile sets, and the variable that it copies.
fn remove_profile_secrets(env: &mut Environment, config: &Config) {
    for (name, setting) in config.profiles.values().flat_map(|profile| &profile.env) {
        if let Setting::Variable(source) = setting {
            env.remove(OsStr::new(source));
        }
        if matches!(setting, Setting::Variable(_) | Setting::Command(_)) {
            env.remove(OsStr::new(name));
        }
    }
}

/// Works out a variable's value. `None` means that the variable is to be unset. An `Err` says why
/// there is no value, and never quotes a command's output, which may be a secret.
fn value_of(
    setting: &Setting,
    caller_env: &Environment,
) -> std::result::Result<Option<OsString>, String> {
    match setting {
        Setting::Unset => Ok(None),
        Setting::Text(text) => Ok(Some(text.into())),
        Setting::Variable(source) => match caller_env.get(OsStr::new(source)) {
            Some(value) if !value.is_empty() => Ok(Some(value.clone())),
            _ => Err(format!("the variable {source} is not set")),
        },
        Setting::Command(line) => {
            match shell::answer_of(shell::shell(line, caller_env), SECRET_COMMAND_TIMEOUT) {
                Ok(printed) if printed.trim().is_empty() => {
                    Err("its command printed nothing".into())
                }
                Ok(printed) => Ok(Some(printed.trim().into())),
                Err(why) => Err(format!("its command failed: {why}")),
            }
        }
    }
}

/// Says which variable the profile copies but the caller has not set. `None` if all are set.
pub(super) fn missing_variable(
    profile: &ProfileConfig,
    caller_env: &Environment,
) -> Option<String> {
    let mut from_variables =
        profile.env.values().filter(|setting| matches!(setting, Setting::Variable(_)));
    from_variables.find_map(|setting| value_of(setting, caller_env).err())
}

/// Whether the profile signs in as the caller does, as far as can be told without running anything.
pub(super) fn matches_callers_account(profile: &ProfileConfig, caller_env: &Environment) -> bool {
    let mut credentials = profile.env.iter().filter(|(name, _)| is_account_variable(name.as_ref()));
    credentials.all(|(name, setting)| {
        !matches!(setting, Setting::Command(_))
            && value_of(setting, caller_env)
                .is_ok_and(|value| value.as_ref() == caller_env.get(OsStr::new(name)))
    })
}
