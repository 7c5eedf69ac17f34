//! What environment variables mean to agents: which agent is calling fleet, where an agent's home
//! folder is, and which of the caller's variables a new agent must not inherit.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use fleet_model::{Agent, Profile};
use fleet_process::Environment;

use super::adapter::{NATIVE, adapter_of, built_in};
use super::described::shipped;
use crate::system::files;

/// Variables that tie a program to the agent or terminal that started it. Each agent has more of
/// its own, in `AgentFacts::session_variables`.
const SESSION_VARIABLES: [&str; 3] = ["AI_AGENT", "OSC7577_TOKEN", "PROGRAM_RESUME_TOKEN"];

/// The name of the agent whose tool is calling fleet. `None` for a person or a script.
pub fn calling_agent(env: &Environment) -> Option<&'static str> {
    let mut all = NATIVE.iter().map(|adapter| adapter.facts());
    all.find(|facts| env.var(facts.caller_marker).is_some()).map(|facts| facts.name)
}

/// The folder from which a built-in agent reads the caller's skills. `None` if it reads none.
pub fn skills_folder(agent: &str, env: &Environment) -> Option<PathBuf> {
    let adapter = built_in(agent)?;
    let folder = adapter.described().map_or(Some("skills"), |it| it.about?.skills.as_deref())?;
    Some(adapter.facts().home.locate(env).join(env.expand_home(folder.as_ref())))
}

/// Whether Claude Code or Codex chooses its account, its endpoint or its model by this variable.
pub fn is_account_variable(name: &OsStr) -> bool {
    let mut prefixes = NATIVE.iter().flat_map(|adapter| adapter.facts().account_variables);
    prefixes.any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
}

/// Whether the built-in `agent` itself chooses its account by this variable. `None` for any other
/// agent, of which that is unknown.
pub fn is_account_variable_of(agent: &str, name: &OsStr) -> Option<bool> {
    let mut prefixes = built_in(agent)?.facts().account_variables.iter();
    Some(prefixes.any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes())))
}

/// Turns the caller's environment into a worker's. This removes the caller's session variables, and
/// points a built-in agent at its profile's home folder.
pub fn for_worker(agent: &Agent, env: Environment) -> Environment {
    let mut env = without_session(env);
    let Some(facts) = adapter_of(&agent.kind).map(|adapter| adapter.facts()) else { return env };
    env.extend(facts.worker_variables.iter().map(|(name, value)| (name.into(), value.into())));
    // Without styles, the placeholder in the agent's prompt would look like a person's draft.
    env.remove(OsStr::new("NO_COLOR"));
    if env.var("FORCE_COLOR").is_some_and(|level| level == "0" || level == "false") {
        env.remove(OsStr::new("FORCE_COLOR"));
    }
    match &agent.profile.config_dir {
        Some(dir) => env.insert(facts.home.variable.into(), dir.into()),
        // The default profile of the user's own agent does not note which folder the caller has chosen.
        None if !agent.profile.is_built_in && agent.profile.name.is_default() => None,
        None => env.remove(OsStr::new(facts.home.variable)),
    };
    env
}

/// Turns the caller's environment into that of a fresh main agent, on the same account. `NO_COLOR`
/// is removed only if the calling agent sets it, since otherwise it is the user's choice.
pub fn for_successor(mut env: Environment) -> Environment {
    if calling_agent(&env).and_then(built_in).is_some_and(|caller| caller.facts().sets_no_color) {
        env.remove(OsStr::new("NO_COLOR"));
    }
    without_session(env)
}

fn without_session(mut env: Environment) -> Environment {
    let agent_variables = NATIVE.iter().flat_map(|adapter| adapter.facts().session_variables);
    for name in
        agent_variables.chain(&SESSION_VARIABLES).copied().chain(shipped::session_variables())
    {
        env.remove(OsStr::new(name));
    }
    env
}

/// Describes the home folder of the named agent. `None` for an agent that is not built in.
pub fn home_of(agent: &str) -> Option<AgentHome> {
    built_in(agent).map(|adapter| adapter.facts().home)
}

/// How to find an agent's home folder, which holds its settings, its sign-in and its transcripts.
#[derive(Clone, Copy)]
pub struct AgentHome {
    /// The environment variable that overrides the folder.
    pub(super) variable: &'static str,
    /// The folder's default path, relative to `$HOME`.
    pub(super) default: &'static str,
    /// The subfolder that holds the transcripts.
    pub(super) transcripts_dir: &'static str,
    /// How many components a transcript's path has below the home folder, including the file name.
    pub(super) transcript_depth: usize,
}

impl AgentHome {
    /// The folder that `env` names explicitly. `None` if it leaves the agent to use the default.
    pub fn chosen_by(&self, env: &Environment) -> Option<PathBuf> {
        std::path::absolute(env.get(OsStr::new(self.variable))?).ok()
    }

    /// Whether the agent has to be told to use `folder`. It must not be told to use its default
    /// folder, unless the caller does that too: with the variable set, Claude Code looks elsewhere
    /// for its state and its sign-in.
    pub fn needs_variable(&self, folder: &Path, env: &Environment) -> bool {
        let is_folder = |other: PathBuf| files::real_path(&other) == files::real_path(folder);
        !is_folder(self.default_path(env)) || self.chosen_by(env).is_some_and(is_folder)
    }

    /// Makes an agent that runs with `env` use `folder`.
    pub fn choose(&self, folder: &Path, env: &mut Environment) {
        env.insert(self.variable.into(), folder.into());
    }

    /// The folder that the agent uses when it runs with `env`.
    pub fn locate(&self, env: &Environment) -> PathBuf {
        self.chosen_by(env).unwrap_or_else(|| self.default_path(env))
    }

    /// The folder that the agent uses on `profile`. The caller's own override is ignored.
    pub fn of(&self, profile: &Profile, env: &Environment) -> PathBuf {
        profile.config_dir.clone().unwrap_or_else(|| self.default_path(env))
    }

    fn default_path(&self, env: &Environment) -> PathBuf {
        env.get(OsStr::new("HOME")).map(PathBuf::from).unwrap_or_default().join(self.default)
    }
}
