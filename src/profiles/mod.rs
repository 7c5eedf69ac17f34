//! Finds the profiles: the caller's own sign-in, those in the configuration, and clausona's.

mod clausona;
mod variables;

use crate::agents::{self, environment};
use crate::config::{self, Config, ProfileConfig};
use crate::error::Result;
use fleet_model::routing::Candidate;
use fleet_model::{Account, AccountId, Profile, ProfileName, ProfileSource};
use fleet_process::Environment;
pub use variables::sign_in;

/// The profiles that have a name. Asking clausona takes a while, so it is asked only if `with_clausona`.
pub fn named(config: &Config, env: &Environment, with_clausona: bool) -> Result<Vec<Candidate>> {
    let mut found: Vec<_> =
        config.profiles.iter().map(|(name, it)| configured(name, it, config, env)).collect();
    if with_clausona && config::clausona::is_installed(env) {
        let theirs = clausona::list(env)?.into_iter();
        found.extend(theirs.filter(|it| !config.profiles.contains_key(&it.profile.name)));
    }
    for candidate in &mut found {
        candidate.is_listed = match &config.workers {
            Some(workers) => workers.contains(&candidate.profile.name),
            None => candidate.profile.source == ProfileSource::Config,
        };
    }
    Ok(found)
}

/// It is used unasked for an agent with no profile, unless `workers` leaves it out.
pub fn callers_own(agent: &str, config: &Config, env: &Environment) -> Candidate {
    let is_built_in = !config.agents.contains_key(agent);
    let home = environment::home_of(agent).filter(|_| is_built_in);
    let folder = home.map(|home| home.locate(env)).unwrap_or_default();
    let profile = Profile {
        name: ProfileName::DEFAULT.into(),
        agent: agent.into(),
        is_built_in,
        account: AccountId(format!("{agent} in {}", folder.display())),
        source: ProfileSource::Caller,
        config_dir: home.and_then(|home| home.chosen(env)),
        wrapper: Vec::new(),
        model: None,
    };
    let has_profiles = config.profiles.values().any(|profile| profile.agent == agent);
    let is_listed = match &config.workers {
        Some(workers) if is_built_in || has_profiles => workers.iter().any(ProfileName::is_default),
        _ => !has_profiles,
    };
    let is_main_agents = environment::calling_agent(env) == Some(agent);
    Candidate { is_listed, is_main_agents, ..unmeasured(profile) }
}

fn configured(
    name: &ProfileName,
    it: &ProfileConfig,
    config: &Config,
    env: &Environment,
) -> Candidate {
    let profile = Profile {
        name: name.clone(),
        agent: it.agent.clone(),
        is_built_in: !config.agents.contains_key(&it.agent),
        account: AccountId(it.account.clone().unwrap_or_else(|| name.0.clone())),
        source: ProfileSource::Config,
        config_dir: it.config_dir.clone(),
        wrapper: it.wrapper.clone(),
        model: it.model.clone(),
    };
    let not_installed =
        || agents::ensure_launchable(&profile, config, env).err().map(|it| it.message);
    Candidate {
        fault: variables::missing_source(it, env).or_else(not_installed),
        is_main_agents: has_main_agents_folder(&profile, env) && variables::are_callers(it, env),
        ..unmeasured(profile)
    }
}

fn has_main_agents_folder(profile: &Profile, env: &Environment) -> bool {
    let real = |dir: std::path::PathBuf| dir.canonicalize().unwrap_or(dir);
    let main = environment::calling_agent(env).filter(|agent| *agent == profile.agent);
    main.and_then(environment::home_of)
        .is_some_and(|home| real(home.locate(env)) == real(home.of(profile, env)))
}

fn unmeasured(profile: Profile) -> Candidate {
    let account = Account::default();
    Candidate {
        profile,
        account,
        is_listed: false,
        is_main_agents: false,
        fault: None,
        live: 0,
        busy: 0,
    }
}
