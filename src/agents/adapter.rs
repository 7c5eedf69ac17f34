//! The interface that each built-in agent implements, and the list of those agents.
//!
//! Most agents need no adapter of their own, since `described` runs them from a description.

use std::path::{Path, PathBuf};

use fleet_model::{Agent, AgentKind, BuiltInSettings, Conversation, Profile, Spec};
use fleet_process::Environment;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::described::{self, Described, shipped};
use super::environment::AgentHome;
use super::headless::{Attempt, Exit, Report};
use super::history::StepVisitor;
use super::release::OldestRelease;
use super::scripted::ScriptedApi;
use super::{Invocation, Observation, Observer, claude, codex};
use crate::config::Config;
use crate::error::{Code, Error, Result};
use crate::home::WorkerDir;
use crate::system::tail::Tail;

/// The agents with an adapter of their own, which can also be the main agent. If nothing else decides, a task gets the
/// first of them that is installed.
pub const NATIVE: &[&dyn AgentAdapter] = &[&claude::Claude, &codex::Codex];

/// What fleet has to know of an agent in order to run it as a worker.
pub trait AgentAdapter: Sync {
    /// The agent's name, folders and environment variables.
    fn facts(&self) -> &AgentFacts;

    /// `None` for one of [`NATIVE`].
    fn described(&self) -> Option<&Described> {
        None
    }

    /// Decides a new task's permissions. The result is stored with the task, so the agent's module
    /// has to go on reading this JSON in later releases. [`stored_settings`] reads it back.
    fn choose_settings(&self, request: &SettingsRequest) -> Result<Value>;

    /// Describes the permissions that the task's worker runs with.
    fn permissions(&self, agent: &Agent) -> Result<Permissions>;

    /// A warning if the worker does without asking what a user would expect it to ask for.
    fn lax_permissions(&self, _: &Agent) -> Option<String> {
        None
    }

    /// Fails unless the sandbox of an unattended worker can start. `env` is the worker's.
    fn ensure_sandbox(&self, agent: &Agent, env: &Environment) -> Result<()>;

    /// Says where the user's own settings make an unattended worker's limits differ from fleet's.
    fn sandbox_warnings(&self, agent: &Agent, own: &OwnSettings) -> Result<Vec<String>>;

    /// Whether the first prompt can be an argument, which is more reliable than typing it.
    fn takes_first_line(&self, _is_resumed: bool) -> bool {
        true
    }

    /// The command line of a worker in a pane. It includes the first prompt, if there is one.
    fn argv(&self, invocation: &Invocation) -> Result<Vec<String>>;

    /// Adds the variables that belong to the command line that was last made for `dir`.
    fn add_variables(&self, _: &WorkerDir, _: &mut Environment) -> Result<()> {
        Ok(())
    }

    /// Creates the observer for one worker. `resume` is the conversation that the worker continues,
    /// whose earlier turns must not be reported again.
    fn observer(
        &'static self,
        spec: &Spec,
        dir: &WorkerDir,
        env: &Environment,
        resume: Option<&Conversation>,
    ) -> Box<dyn Observer>;

    fn conversation_place(&self) -> ConversationPlace {
        ConversationPlace::Transcript
    }

    /// The files that hold a conversation's transcript as it is now, oldest first. There is always at
    /// least one.
    fn transcript_files(&self, conversation: &Conversation) -> Vec<PathBuf>;

    /// Passes each observation in a whole transcript to `visit`. Used after the worker has ended.
    fn replay(&self, transcript: Tail, visit: &mut dyn FnMut(Observation));

    /// Passes each prompt, tool call and end of a turn in a whole transcript to `visit`.
    fn read_steps(&self, transcript: Tail, visit: &mut StepVisitor);

    /// Passes each tool call in a headless run's standard output to `visit`, if that has them.
    fn read_headless_calls(&self, _output: Tail, _: &mut StepVisitor) {}

    /// Whether this line of a transcript is something that the model said or did. Only a main agent is asked.
    fn is_from_model(&self, _line: &Value) -> bool {
        false
    }

    /// The command line of a headless run. The prompt arrives on standard input.
    fn headless_argv(&self, attempt: &Attempt) -> Result<Vec<String>>;

    /// Works out how a headless run ended, from its standard output.
    fn headless_report(&self, attempt: &Attempt, output: Tail, exit: &Exit) -> Report;

    /// The account and the model's API that `fleet doctor --probe` stands in for. `None` if it cannot.
    fn scripted_api(&'static self) -> Option<&'static dyn ScriptedApi>;

    /// Says how the caller is signed in, for `fleet doctor`. `None` if they are not.
    fn sign_in(&self, env: &Environment) -> Option<String>;

    /// Says what to do if this agent is fleet's caller, and its sandbox has denied fleet something.
    /// `None` for an agent whose sandbox never gets in the way.
    fn sandbox_remedy(&self, _: &Environment) -> Option<String> {
        None
    }
}

/// What another account of the same agent needs in order to continue a conversation.
pub enum ConversationPlace {
    /// A copy of the transcript, in the same place below its own home folder.
    Transcript,
    /// Nothing, since the conversation is in the task's folder.
    Task,
    /// More than fleet can copy.
    Account,
}

/// What is constant about an agent. A described agent leaves empty what only a main agent needs.
pub struct AgentFacts {
    /// The name of the program, which is also what `--agent` takes.
    pub name: &'static str,
    pub install_command: &'static str,
    pub sign_in_command: &'static str,
    /// The version that the end-to-end tests run.
    pub tested_with: &'static str,
    /// The words that `--version` prints beside the version. Empty if it prints the version alone.
    pub version_marker: &'static str,
    /// `None` if no release is known to refuse fleet's command line.
    pub oldest_release: Option<OldestRelease>,
    /// Where the agent keeps its settings, sign-in and transcripts.
    pub home: AgentHome,
    /// The prefix of the agent's own variables. They name its settings and state, so they are never
    /// pointed at a worktree.
    pub variable_prefix: &'static str,
    /// A variable that the agent sets for its tools. It tells fleet that this agent is the caller.
    pub caller_marker: &'static str,
    /// The variables that the agent sets for its tools. A worker that inherited them would act as
    /// part of its caller's session, so they are removed.
    pub session_variables: &'static [&'static str],
    /// Whether the agent sets `NO_COLOR` for its tools.
    pub sets_no_color: bool,
    /// The prefixes of the variables by which the agent chooses an account, endpoint or model.
    pub account_variables: &'static [&'static str],
    /// The variables that fleet sets for every worker of this agent.
    pub worker_variables: &'static [(&'static str, &'static str)],
}

impl AgentFacts {
    /// What to do about a release with which something does not work.
    pub fn way_to_tested_release(&self) -> String {
        let Self { install_command, tested_with, .. } = self;
        format!("install the release that fleet is tested with: {install_command}@{tested_with}")
    }
}

/// What an agent's permissions are chosen from, in order of precedence.
pub struct SettingsRequest<'a> {
    /// The value of `--permission-mode`.
    pub mode: Option<&'a str>,
    pub model: Option<&'a str>,
    pub effort: Option<&'a str>,
    pub profile: &'a Profile,
    pub config: &'a Config,
    pub own: OwnSettings<'a>,
    pub is_unattended: bool,
    /// The task's checks, which the worker should be able to run.
    pub checks: &'a [String],
}

/// Where to find the settings that an agent has from anyone but fleet.
pub struct OwnSettings<'a> {
    /// The folder with the account's settings.
    pub home: &'a Path,
    /// The folders that may hold the repository's settings, the nearest first.
    pub project: &'a [PathBuf],
    /// The arguments after `--`.
    pub args: &'a [String],
}

/// A worker's permissions, as they are shown to the user.
pub struct Permissions {
    /// The permission mode, in the agent's own terms.
    pub mode: String,
    /// Whether the worker can stop at a permission prompt.
    pub can_ask: bool,
}

/// Finds a built-in agent by name. `None` for any other name, such as a command agent's.
pub fn built_in(name: &str) -> Option<&'static dyn AgentAdapter> {
    native(name).or_else(|| Some(shipped::find(name)?))
}

/// Finds one of [`NATIVE`] by name.
pub fn native(name: &str) -> Option<&'static dyn AgentAdapter> {
    NATIVE.iter().copied().find(|adapter| adapter.facts().name == name)
}

/// The names that `--agent` accepts without any configuration.
pub fn built_in_names() -> Vec<&'static str> {
    native_names().into_iter().chain(shipped::NAMES).collect()
}

pub fn native_names() -> Vec<&'static str> {
    NATIVE.iter().map(|adapter| adapter.facts().name).collect()
}

/// The adapter of a task's agent. `None` for a command agent, and for one that this release lacks.
pub fn adapter_of(kind: &AgentKind) -> Option<&'static dyn AgentAdapter> {
    let AgentKind::BuiltIn(stored) = kind else { return None };
    adapter_for(stored).ok()
}

/// Each built-in agent's [`AgentFacts::variable_prefix`].
pub fn variable_prefixes() -> impl Iterator<Item = &'static str> {
    NATIVE.iter().map(|adapter| adapter.facts().variable_prefix)
}

/// Finds the adapter of an agent that a stored task names. This fails if a later release of fleet
/// stored an agent that this release lacks.
pub(super) fn adapter_for(stored: &BuiltInSettings) -> Result<&'static dyn AgentAdapter> {
    let name = &stored.agent;
    if let Some(own) = described::from_stored(name, &stored.settings) {
        return Ok(own);
    }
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

/// The error for a `--permission-mode` that is not among the `known` modes.
pub(super) fn unknown_mode(mode: &str, known: &[&str]) -> Error {
    Error::new(Code::Usage, format!("this agent has no permission mode {mode:?}"))
        .hint(format!("use one of {}", known.join(", ")))
}
