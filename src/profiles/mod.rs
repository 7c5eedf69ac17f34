//! Finds the profiles that a task could run on: the caller's own sign-in, the profiles in
//! config.toml, and those of clausona, a separate tool that manages several accounts.
//!
//! Each is returned as a [`Candidate`] for routing. The caller adds what the ledger knows about its
//! usage and its workers.

mod clausona;
mod variables;

use std::path::PathBuf;

use fleet_model::routing::Candidate;
use fleet_model::{Account, AccountId, Profile, ProfileName, ProfileSource};
use fleet_process::Environment;
pub use variables::{environment_for, main_agents_environment};

use crate::agents::{self, environment};
use crate::config::{self, Config, ProfileConfig};
use crate::error::Result;

/// Lists the profiles in config.toml and, if `with_clausona`, clausona's too. Asking clausona is
/// optional because it is slow. If both have a profile of the same name, config.toml wins.
pub fn list_named(
    config: &Config,
    env: &Environment,
    with_clausona: bool,
) -> Result<Vec<Candidate>> {
    let mut found: Vec<_> = config
        .profiles
        .iter()
        .map(|(name, definition)| configured(name, definition, config, env))
        .collect();
    if with_clausona && config::clausona::is_installed(env) {
        let mut from_clausona = clausona::list(env)?;
        from_clausona.retain(|candidate| !config.profiles.contains_key(&candidate.profile.name));
        found.extend(from_clausona);
    }
    // Routing may choose the profiles in `workers`. Without that setting, it may choose any profile
    // in config.toml, but none of clausona's.
    for candidate in &mut found {
        candidate.is_listed = match &config.workers {
            Some(workers) => workers.contains(&candidate.profile.name),
            None => candidate.profile.source == ProfileSource::Config,
        };
    }
    Ok(found)
}

/// The profile `default`, which runs `agent` with whatever sign-in the caller has.
///
/// Routing may choose it if the `workers` setting lists it or, without that setting, if the agent
/// has no profile in config.toml. `workers` does not restrict a command agent that has no profile.
pub fn default_profile(agent: &str, config: &Config, env: &Environment) -> Candidate {
    let is_built_in = !config.agents.contains_key(agent);
    let home = if is_built_in { environment::home_of(agent) } else { None };
    let folder = home.map(|home| home.locate(env)).unwrap_or_default();
    let profile = Profile {
        name: ProfileName::DEFAULT.into(),
        agent: agent.into(),
        is_built_in,
        account: AccountId(format!("{agent} in {}", folder.display())),
        source: ProfileSource::Caller,
        config_dir: home.and_then(|home| home.chosen_by(env)),
        wrapper: Vec::new(),
        model: None,
    };
    let has_profiles = config.profiles.values().any(|profile| profile.agent == agent);
    let is_listed = match &config.workers {
        Some(workers) if is_built_in || has_profiles => workers.iter().any(ProfileName::is_default),
        _ => !has_profiles,
    };
    let is_main_agents = environment::calling_agent(env) == Some(agent);
    Candidate { is_listed, is_main_agents, ..blank_candidate(profile) }
}

/// The candidate for a profile in config.toml. It has a fault if a variable that it needs is unset,
/// or if its program is not installed.
fn configured(
    name: &ProfileName,
    definition: &ProfileConfig,
    config: &Config,
    env: &Environment,
) -> Candidate {
    // A profile with a `HOME` of its own has another default folder than the caller.
    let needs_variable = |dir: &PathBuf| {
        definition.env.contains_key("HOME")
            || config.agents.contains_key(&definition.agent)
            || environment::home_of(&definition.agent)
                .is_none_or(|home| home.needs_variable(dir, env))
    };
    let profile = Profile {
        name: name.clone(),
        agent: definition.agent.clone(),
        is_built_in: !config.agents.contains_key(&definition.agent),
        account: AccountId(definition.account.clone().unwrap_or_else(|| name.0.clone())),
        source: ProfileSource::Config,
        config_dir: definition.config_dir.clone().filter(needs_variable),
        wrapper: definition.wrapper.clone(),
        model: definition.model.clone(),
    };
    let not_installed =
        || agents::ensure_launchable(&profile, config, env).err().map(|error| error.message);
    Candidate {
        fault: variables::missing_variable(definition, env).or_else(not_installed),
        is_main_agents: shares_main_agents_home(&profile, env)
            && variables::matches_callers_account(definition, env),
        ..blank_candidate(profile)
    }
}

/// Whether fleet's caller is an agent, and `profile` uses the same home folder as that agent.
fn shares_main_agents_home(profile: &Profile, env: &Environment) -> bool {
    let real = |dir: PathBuf| dir.canonicalize().unwrap_or(dir);
    let main_agent = environment::calling_agent(env).filter(|agent| *agent == profile.agent);
    main_agent
        .and_then(environment::home_of)
        .is_some_and(|home| real(home.locate(env)) == real(home.of(profile, env)))
}

/// A candidate of which nothing is known yet but its profile.
fn blank_candidate(profile: Profile) -> Candidate {
    let account = Account::default();
    Candidate {
        profile,
        account,
        is_listed: false,
        is_main_agents: false,
        fault: None,
        doubt: None,
        live: 0,
        busy: 0,
    }
}
