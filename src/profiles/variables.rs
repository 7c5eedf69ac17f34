//! Puts an environment on a profile's account. The values exist only in memory.

use crate::agents::environment::is_account_variable;
use std::ffi::{OsStr, OsString};
use std::time::Duration;

use crate::config::{Config, ProfileConfig, Setting};
use crate::error::{Code, Error, Result};
use crate::system::shell;
use fleet_model::{Profile, ProfileSource};
use fleet_process::Environment;

/// Long enough to unlock a keychain.
const SECRET_TIMEOUT: Duration = Duration::from_secs(60);

/// The caller's environment with the profile's account in place of the caller's.
pub fn sign_in(profile: &Profile, config: &Config, callers: &Environment) -> Result<Environment> {
    let mut env = callers.clone();
    if profile.source == ProfileSource::Caller {
        return Ok(env);
    }
    env.retain(|name, _| !is_account_variable(name));
    // No worker needs another profile's secret, under either of its names.
    for (name, setting) in config.profiles.values().flat_map(|profile| &profile.env) {
        if let Setting::Variable(source) = setting {
            env.remove(OsStr::new(source));
        }
        if matches!(setting, Setting::Variable(_) | Setting::Command(_)) {
            env.remove(OsStr::new(name));
        }
    }
    if profile.source != ProfileSource::Config {
        return Ok(env);
    }
    let name = &profile.name;
    let own = config.profiles.get(name).ok_or_else(|| {
        Error::new(Code::UnknownProfile, format!("the profile {name} is no longer in config.toml"))
            .hint("put it back, or move the task with `fleet handover`")
    })?;
    for (variable, setting) in &own.env {
        let value = value_of(setting, callers).map_err(|why| {
            Error::new(Code::NoProfile, format!("the profile {name} cannot set {variable}: {why}"))
                .hint(format!("see `env` under [profiles.{name}] in config.toml"))
        })?;
        match value {
            Some(value) => env.insert(variable.into(), value),
            None => env.remove(OsStr::new(variable)),
        };
    }
    for role in ["AUTHOR", "COMMITTER"] {
        let parts = own.git.iter().flat_map(|git| [("NAME", &git.name), ("EMAIL", &git.email)]);
        env.extend(parts.map(|(part, value)| (format!("GIT_{role}_{part}").into(), value.into())));
    }
    Ok(env)
}

/// Nothing that a command prints goes into the error.
fn value_of(
    setting: &Setting,
    callers: &Environment,
) -> std::result::Result<Option<OsString>, String> {
    match setting {
        Setting::Unset => Ok(None),
        Setting::Text(text) => Ok(Some(text.into())),
        Setting::Variable(source) => match callers.get(OsStr::new(source)) {
            Some(value) if !value.is_empty() => Ok(Some(value.clone())),
            _ => Err(format!("the variable {source} is not set")),
        },
        Setting::Command(line) => {
            match shell::answer_of(shell::shell(line, callers), SECRET_TIMEOUT) {
                Ok(printed) if printed.trim().is_empty() => {
                    Err("its command printed nothing".into())
                }
                Ok(printed) => Ok(Some(printed.trim().into())),
                Err(why) => Err(format!("its command failed: {why}")),
            }
        }
    }
}

pub(super) fn missing_source(profile: &ProfileConfig, callers: &Environment) -> Option<String> {
    let mut named = profile.env.values().filter(|it| matches!(it, Setting::Variable(_)));
    named.find_map(|setting| value_of(setting, callers).err())
}

/// Whether the profile signs in as the caller does, as far as can be told without running anything.
pub(super) fn are_callers(profile: &ProfileConfig, callers: &Environment) -> bool {
    let mut credentials = profile.env.iter().filter(|(name, _)| is_account_variable(name.as_ref()));
    credentials.all(|(name, setting)| {
        !matches!(setting, Setting::Command(_))
            && value_of(setting, callers)
                .is_ok_and(|it| it.as_ref() == callers.get(OsStr::new(name)))
    })
}
