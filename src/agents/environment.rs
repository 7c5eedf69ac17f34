//! The environment that a worker is given: its caller's, less what belongs to the caller.

use std::ffi::OsStr;
use std::path::PathBuf;

use super::adapter::{BUILT_IN, built_in};
use fleet_model::{Agent, AgentKind, Profile};
use fleet_process::Environment;

/// Besides each agent's own `session_variables`, these tie a program to the agent or terminal that started it.
const SESSION_VARIABLES: [&str; 3] = ["AI_AGENT", "OSC7577_TOKEN", "PROGRAM_RESUME_TOKEN"];

/// The name of the agent whose tool is calling fleet. `None` for a person or a script.
pub fn calling_agent(env: &Environment) -> Option<&'static str> {
    let mut all = BUILT_IN.iter().map(|adapter| adapter.facts());
    all.find(|facts| env.var(facts.caller_marker).is_some()).map(|facts| facts.name)
}

/// Each built-in agent, and the folder of the caller's account with it.
pub fn homes(env: &Environment) -> Vec<(&'static str, PathBuf)> {
    let all = BUILT_IN.iter().map(|adapter| adapter.facts());
    all.map(|facts| (facts.name, facts.home.locate(env))).collect()
}

/// Whether some agent chooses its account, its endpoint or its model by this variable.
pub fn is_account_variable(name: &OsStr) -> bool {
    let mut prefixes = BUILT_IN.iter().flat_map(|adapter| adapter.facts().account_variables);
    prefixes.any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
}

pub fn for_worker(agent: &Agent, env: Environment) -> Environment {
    let mut env = without_session(env);
    let AgentKind::BuiltIn(stored) = &agent.kind else { return env };
    let Some(facts) = built_in(&stored.agent).map(|adapter| adapter.facts()) else { return env };
    env.extend(facts.worker_variables.iter().map(|(name, value)| (name.into(), value.into())));
    // Without styles, the placeholder in the agent's prompt would look like a person's draft.
    env.remove(OsStr::new("NO_COLOR"));
    match &agent.profile.config_dir {
        Some(dir) => env.insert(facts.home.variable.into(), dir.into()),
        None => env.remove(OsStr::new(facts.home.variable)),
    };
    env
}

/// The environment of a fresh main agent, which stays on the caller's account.
pub fn for_successor(mut env: Environment) -> Environment {
    if calling_agent(&env).and_then(built_in).is_some_and(|caller| caller.facts().sets_no_color) {
        env.remove(OsStr::new("NO_COLOR"));
    }
    without_session(env)
}

fn without_session(mut env: Environment) -> Environment {
    let of_agents = BUILT_IN.iter().flat_map(|adapter| adapter.facts().session_variables);
    for name in of_agents.chain(&SESSION_VARIABLES) {
        env.remove(OsStr::new(name));
    }
    env
}

/// `None` for an agent that is not built in.
pub fn home_of(agent: &str) -> Option<AgentHome> {
    built_in(agent).map(|adapter| adapter.facts().home)
}

/// Where an agent keeps its settings, its sign-in and its records.
#[derive(Clone, Copy)]
pub struct AgentHome {
    pub(super) variable: &'static str,
    pub(super) default: &'static str,
    pub(super) records: &'static str,
    /// How many parts the path of a record has, below the home.
    pub(super) record_depth: usize,
}

impl AgentHome {
    pub fn chosen(&self, env: &Environment) -> Option<PathBuf> {
        std::path::absolute(env.get(OsStr::new(self.variable))?).ok()
    }

    pub fn locate(&self, env: &Environment) -> PathBuf {
        self.chosen(env).unwrap_or_else(|| self.usual(env))
    }

    pub fn of(&self, profile: &Profile, env: &Environment) -> PathBuf {
        profile.config_dir.clone().unwrap_or_else(|| self.usual(env))
    }

    fn usual(&self, env: &Environment) -> PathBuf {
        env.get(OsStr::new("HOME")).map(PathBuf::from).unwrap_or_default().join(self.default)
    }
}
