//! The environment that a worker is given: its caller's, less what belongs to the caller.

use std::ffi::OsStr;
use std::path::PathBuf;

use super::{claude, codex};
use crate::system::Environment;
use fleet_model::{Agent, AgentKind, Profile};

/// An agent sets these for its tools. Inherited, they make a worker act as part of its caller:
/// with `CLAUDE_CODE_CHILD_SESSION`, for one, it writes no transcript.
const PARENT_MARKERS: &[&str] = &[
    "AI_AGENT",
    "CLAUDECODE",
    "CLAUDE_CODE_CHILD_NOTES_DIR",
    "CLAUDE_CODE_CHILD_SESSION",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_EXECPATH",
    "CLAUDE_CODE_MESSAGING_SOCKET",
    "CLAUDE_CODE_MESSAGING_TOKEN",
    "CLAUDE_CODE_PERSONS_COREDUMP_FILTER",
    "CLAUDE_CODE_SESSION_ATTENDED",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_SSE_PORT",
    "CLAUDE_CODE_STARTER_READS_FOLDER_SETTINGS",
    "CLAUDE_EFFORT",
    "CLAUDE_ENV_FILE",
    "CLAUDE_PID",
    "CLAUDE_PROJECT_DIR",
    "CODEX_CI",
    "CODEX_SANDBOX",
    "CODEX_SANDBOX_NETWORK_DISABLED",
    "CODEX_SESSION_ID",
    "CODEX_THREAD_ID",
    "CODEX_TOOL_CALL_ID",
    "CODEX_VERSION",
    "OSC7577_TOKEN",
    "PROGRAM_RESUME_TOKEN",
];

/// The agent whose tool started this process.
pub fn calling_agent(env: &Environment) -> Option<&'static str> {
    [("CLAUDECODE", claude::PROGRAM), ("CODEX_THREAD_ID", codex::PROGRAM)]
        .into_iter()
        .find_map(|(marker, agent)| env.contains_key(OsStr::new(marker)).then_some(agent))
}

/// Each built-in agent, and the folder of the caller's account with it.
pub fn homes(env: &Environment) -> [(&'static str, PathBuf); 2] {
    [(claude::PROGRAM, claude::HOME.locate(env)), (codex::PROGRAM, codex::HOME.locate(env))]
}

pub fn for_worker(agent: &Agent, mut env: Environment) -> Environment {
    let mut unset = PARENT_MARKERS.to_vec();
    if let AgentKind::Claude { .. } = agent.kind {
        env.extend(claude::VARIABLES.map(|(name, value)| (name.into(), value.into())));
    }
    // Codex sets this for its tools, and without styles a placeholder looks like a draft.
    if agent.kind.is_built_in() {
        unset.push("NO_COLOR");
    }
    let home = home_of(agent.name()).filter(|_| agent.kind.is_built_in());
    unset.extend(home.map(|home| home.variable));
    for name in unset {
        env.remove(OsStr::new(name));
    }
    if let (Some(home), Some(dir)) = (home, &agent.profile.config_dir) {
        env.insert(home.variable.into(), dir.into());
    }
    env
}

/// A fresh main agent stays on the caller's account.
pub fn for_successor(mut env: Environment) -> Environment {
    let is_from_codex = calling_agent(&env) == Some(codex::PROGRAM);
    env.retain(|name, _| !PARENT_MARKERS.iter().any(|marker| name == marker));
    if is_from_codex {
        env.remove(std::ffi::OsStr::new("NO_COLOR"));
    }
    env
}

pub fn home_of(agent: &str) -> Option<AgentHome> {
    match agent {
        claude::PROGRAM => Some(claude::HOME),
        codex::PROGRAM => Some(codex::HOME),
        _ => None,
    }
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
