//! The interface that each built-in agent implements, and the list of those agents.
//!
//! To add an agent, write a module like `claude` that implements [`AgentAdapter`], and add it to
//! [`BUILT_IN`]. The rest of fleet finds it there.

use std::path::Path;

use fleet_model::{Agent, AgentKind, Conversation, Spec};
use fleet_process::Environment;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::environment::AgentHome;
use super::headless::{Attempt, Report};
use super::{Invocation, Observation, Observer, claude, codex};
use crate::config::Config;
use crate::error::{Code, Error, Result};
use crate::home::WorkerDir;
use crate::system::tail::Tail;

/// The built-in agents. With no other reason to choose, a task gets the first one that is installed.
pub const BUILT_IN: &[&dyn AgentAdapter] = &[&claude::Claude, &codex::Codex];

/// What fleet has to know of an agent in order to run it as a worker.
pub trait AgentAdapter: Sync {
    fn facts(&self) -> &'static AgentFacts;

    /// Decides a new task's permissions. The result is stored with the task, so the agent's module
    /// has to go on reading this JSON in later releases. [`stored_settings`] reads it back.
    fn choose_settings(&self, request: &SettingsRequest) -> Result<Value>;

    /// Describes the permissions that the task's worker runs with.
    fn permissions(&self, agent: &Agent) -> Result<Permissions>;

    /// The command line of a worker in a pane. It includes the first prompt, if there is one.
    fn argv(&self, invocation: &Invocation) -> Result<Vec<String>>;

    /// Follows one worker. `resume` is the conversation that it continues, whose earlier turns are not news.
    fn observer(
        &self,
        spec: &Spec,
        dir: &WorkerDir,
        env: &Environment,
        resume: Option<&Conversation>,
    ) -> Box<dyn Observer>;

    /// Reads the turns of a conversation's record, after its worker has ended.
    fn replay(&self, record: Tail, visit: &mut dyn FnMut(Observation));

    /// Whether this line of a record is something that the model said or did.
    fn is_from_model(&self, line: &Value) -> bool;

    /// The command line of a run with no terminal. The prompt comes on standard input.
    fn headless_argv(&self, attempt: &Attempt) -> Result<Vec<String>>;

    /// Reads how such a run ended, given what it printed.
    fn headless_report(&self, attempt: &Attempt, output: Tail) -> Report;

    /// Says how the caller is signed in, for `fleet doctor`. `None` if they are not.
    fn sign_in(&self, env: &Environment) -> Option<String>;

    /// Says what to do if this agent is fleet's caller, and its sandbox has denied fleet something.
    /// `None` for an agent whose sandbox never gets in the way.
    fn sandbox_remedy(&self, env: &Environment) -> Option<String>;
}

/// What is constant about an agent.
pub struct AgentFacts {
    /// The name of the program, which is also what `--agent` takes.
    pub name: &'static str,
    pub install_command: &'static str,
    pub sign_in_command: &'static str,
    /// The version that the end-to-end tests run.
    pub tested_with: &'static str,
    pub home: AgentHome,
    /// A variable that the agent sets for its tools. It tells fleet that this agent is the caller.
    pub caller_marker: &'static str,
    /// The variables that it sets for its tools, and that would make a worker act as part of its caller.
    pub session_variables: &'static [&'static str],
    /// Whether it sets `NO_COLOR` for its tools.
    pub sets_no_color: bool,
    /// The prefixes of the variables by which it chooses an account, an endpoint or a model.
    pub account_variables: &'static [&'static str],
    /// The variables that each of its workers is given.
    pub worker_variables: &'static [(&'static str, &'static str)],
}

/// What an agent's permissions are chosen from, in order of precedence.
pub struct SettingsRequest<'a> {
    /// The value of `--permission-mode`.
    pub mode: Option<&'a str>,
    pub config: &'a Config,
    /// The folder with the account's own settings.
    pub home: &'a Path,
    /// The task's checks, which the worker should be able to run.
    pub checks: &'a [String],
}

/// A worker's permissions, as they are shown to the user.
pub struct Permissions {
    pub mode: String,
    /// What to put under `[permissions]` so that the worker never stops to ask. `None` if it never does.
    pub to_avoid_prompts: Option<&'static str>,
}

pub fn built_in(name: &str) -> Option<&'static dyn AgentAdapter> {
    BUILT_IN.iter().copied().find(|adapter| adapter.facts().name == name)
}

pub fn built_in_names() -> Vec<&'static str> {
    BUILT_IN.iter().map(|adapter| adapter.facts().name).collect()
}

/// The adapter of an agent that a stored task names. A later release may have stored one that this lacks.
pub(super) fn adapter_for(name: &str) -> Result<&'static dyn AgentAdapter> {
    built_in(name).ok_or_else(|| {
        Error::new(Code::MissingProgram, format!("this fleet does not know the agent {name:?}"))
            .hint("upgrade fleet, or move the task with `fleet handover --agent AGENT`")
    })
}

/// Reads back what [`AgentAdapter::choose_settings`] returned for a task.
pub(super) fn stored_settings<T: DeserializeOwned>(agent: &Agent) -> Result<T> {
    let stored = match &agent.kind {
        AgentKind::BuiltIn(stored) => &stored.settings,
        AgentKind::Command { .. } => &Value::Null,
    };
    T::deserialize(stored).map_err(|error| {
        let problem = format!("the task's settings for {} are damaged: {error}", agent.name());
        Error::new(Code::Ledger, problem).caused_by(error)
    })
}

/// The error for a `--permission-mode` that is none of the `known` ones.
pub(super) fn unknown_mode(mode: &str, known: &[&str]) -> Error {
    Error::new(Code::Usage, format!("this agent has no permission mode {mode:?}"))
        .hint(format!("use one of {}", known.join(", ")))
}
