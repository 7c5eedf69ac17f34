//! Everything that differs between agents: how to launch each one, how to read its screen, and how
//! to follow its turns.
//!
//! Claude Code and Codex each have an [`adapter::AgentAdapter`], and `described` is the adapter of
//! all agents that are described by data. Any other program runs as a command agent. A host starts an agent with the command line
//! from [`Invocation::argv`], and then polls an [`Observer`] to learn what the agent has done.

mod adapter;
mod arguments;
mod claude;
mod codex;
mod command;
pub mod described;
pub mod environment;
mod guards;
pub mod headless;
pub mod history;
mod installed;
mod release;
mod sandbox;
mod screen;
mod screen_cache;
pub mod scripted;
mod select;
mod spell_out;
mod startup;
mod submit_key;
pub mod successor;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use adapter::{
    AgentAdapter, adapter_of, built_in, built_in_names, native_names, variable_prefixes,
};
use adapter::{ConversationPlace, adapter_for};
pub use claude::figures::{SessionFigures, tokens_in_context};
use described::Described;
use fleet_model::{Agent, AgentKind, Conversation, Dialog, Meter, Spec, TurnEnding, limits};
use fleet_process::Environment;
use fleet_runners::Key;
pub use guards::guard_paths;
pub use installed::{Installation, installed};
pub use release::Release;
pub use sandbox::Grants;
pub use screen::{Prompt, Screen};
pub use screen_cache::ScreenCache;
pub use select::{
    choose_name, ensure_can_roll_over, ensure_installed, ensure_launchable, ensure_pane,
    may_stand_in, on_profile, sandbox_warnings,
};
pub use spell_out::hook_answer;
pub use submit_key::SubmitKey;

use crate::error::{Code, Error, IoContext, Result};
use crate::git::SandboxAccess;
use crate::home::WorkerDir;
use crate::system::files;
use crate::system::tail::Tail;

/// How often an observer reads the agent's files while the agent works. Observers poll because each
/// poll is only a `stat`, whereas inotify's quota would run out at 128 workers.
const BUSY_PACE: Duration = Duration::from_millis(25);
/// How often an observer polls while a dialog waits for a person.
const DIALOG_PACE: Duration = Duration::from_millis(250);
/// How often an observer polls while the agent is idle.
const IDLE_PACE: Duration = Duration::from_secs(2);

/// How long an agent may take to answer a question about itself, such as its version.
const QUERY_TIMEOUT: Duration = Duration::from_secs(120);

/// Everything that an agent's command line is made from.
pub struct Invocation<'a> {
    pub spec: &'a Spec,
    pub dir: &'a WorkerDir,
    /// The environment that the agent will run with.
    pub env: &'a Environment,
    /// The path of the fleet program, which the agent's hooks run.
    pub fleet: &'a Path,
    /// The first prompt, if it is to be passed as an argument.
    pub first_line: Option<&'a str>,
    /// The conversation to continue. `None` starts a new conversation.
    pub resume: Option<&'a Conversation>,
    /// The task's folder for temporary files.
    pub scratch: &'a Path,
    /// Says which of git's files to open and to protect. Only a sandbox needs that.
    pub git_access: &'a dyn Fn() -> Result<SandboxAccess>,
    pub grants: &'a Grants,
}

impl Invocation<'_> {
    /// Builds the command line that starts the agent in a pane.
    pub fn argv(&self) -> Result<Vec<String>> {
        match &self.spec.agent.kind {
            AgentKind::BuiltIn(stored) => adapter_for(stored)?.argv(self),
            AgentKind::Command { argv } => {
                Ok(command::argv(&self.spec.agent, argv, self.first_line.unwrap_or_default()))
            }
        }
    }

    /// The folders that may hold the repository's settings for the agent. The first is the folder
    /// that the agent runs in.
    fn project_folders(&self) -> Vec<PathBuf> {
        let spec = self.spec;
        let mut folders = vec![spec.folder(), spec.worktree.clone(), spec.repo.root.clone()];
        folders.dedup();
        folders
    }

    /// The folders that the agent may write to besides the one that it runs in: the scratch folder,
    /// and the whole worktree if the task runs in a subfolder.
    fn extra_writable_dirs(&self) -> Vec<PathBuf> {
        let mut dirs = vec![self.scratch.to_owned()];
        if self.spec.dir.is_some() {
            dirs.push(self.spec.worktree.clone());
        }
        dirs
    }
}

/// Whether the agent accepts its first prompt as an argument, which is more reliable than typing
/// it.
pub fn takes_first_line(kind: &AgentKind, is_resumed: bool) -> bool {
    match kind {
        AgentKind::Command { argv } => command::takes_first_line(argv),
        AgentKind::BuiltIn(_) => adapter_of(kind).is_some_and(|it| it.takes_first_line(is_resumed)),
    }
}

/// Adds the variables that belong to the command line that was last made for `dir`.
pub fn with_launch_variables(
    agent: &Agent,
    dir: &WorkerDir,
    mut env: Environment,
) -> Result<Environment> {
    adapter_of(&agent.kind).map_or(Ok(()), |it| it.add_variables(dir, &mut env)).map(|()| env)
}

/// Follows one launch of an agent, and reports what the agent does.
pub trait Observer {
    /// Returns what has happened since the last call, in order.
    fn observe(&mut self, screen_cache: &mut ScreenCache) -> Vec<Observation>;
    /// What the agent was doing as of the last `observe`.
    fn activity(&self) -> Activity;
    /// Reads the state of the agent's prompt from `screen`.
    fn prompt(&self, screen: &Screen) -> Prompt;
    /// The key that submits the prompt, by the user's settings as they are now.
    fn submit_key(&self) -> SubmitKey;
    /// How long a pasted line has to stand in the prompt before that key submits it.
    fn pause_before_submit(&self) -> Duration {
        Duration::ZERO
    }
    /// The file from which the agent takes a line by itself. `None` if the line has to be typed.
    fn inbox(&self) -> Option<&Path> {
        None
    }
    /// The tokens that this launch has used, and the account's latest usage.
    fn meter(&self) -> Meter;
    /// When the agent last wrote to its transcript. `None` for an agent that keeps no transcript.
    fn last_written(&self) -> Option<Instant>;
    /// How soon the host should call `observe` again, unless it is woken first. `None` if the agent
    /// needs no polling.
    fn pace(&self) -> Option<Duration>;
}

/// What the agent itself says that it is doing. This can differ from the task's state: an agent
/// that is compacting its context is busy, though no turn is open.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    Starting,
    Idle,
    Busy,
}

/// Something that an [`Observer`] saw. The host turns observations into events.
#[derive(Debug, PartialEq)]
pub enum Observation {
    /// The agent's conversation has been identified, or the agent has moved to another
    /// conversation.
    Conversation(Conversation),
    /// The agent recorded this prompt. A prompt that arrives `mid_turn` joins the open turn.
    Prompted { text: String, mid_turn: bool },
    /// The agent went back to work with no new prompt from fleet or a person.
    Continued,
    /// The turn ended. `background` describes any work that the agent left running.
    Ended { ending: TurnEnding, background: Option<String> },
    /// The work that the last turn left running has finished.
    BackgroundEnded,
    /// The agent shows something that the user should know of, though it holds nothing up.
    Notice(String),
    /// The dialog that is open now, or `None`. This is repeated at every poll, changed or not.
    Dialog(Option<Dialog>),
    /// Asks the host to press a key, in order to answer "Trust this repository?".
    Press(Key),
}

/// Creates the observer for one launch. Call this before the agent starts, because whatever a
/// resumed transcript holds at that moment is skipped as history.
pub fn observer(
    spec: &Spec,
    dir: &WorkerDir,
    env: &Environment,
    resume: Option<&Conversation>,
) -> Result<Box<dyn Observer>> {
    Ok(match &spec.agent.kind {
        AgentKind::BuiltIn(stored) => adapter_for(stored)?.observer(spec, dir, env, resume),
        AgentKind::Command { .. } => Box::new(command::CommandObserver::new(dir)?),
    })
}

/// Whether the conversation's transcript has a prompt that contains `line`, which proves that the
/// agent received it. Always false for a command agent, which keeps no transcript.
pub fn has_receipt(kind: &AgentKind, conversation: &Conversation, line: &str) -> bool {
    let Some(adapter) = adapter_of(kind) else { return false };
    let mut found = false;
    for file in adapter.transcript_files(conversation) {
        adapter.replay(Tail::from_start(file, limits::RECORD_LINE), &mut |observation| {
            found |= matches!(observation, Observation::Prompted { text, .. } if text.contains(line));
        });
    }
    found
}

/// The agent with the permissions that it has as a reviewer.
pub fn as_reviewer(mut agent: Agent) -> Agent {
    let described = adapter_of(&agent.kind).and_then(AgentAdapter::described);
    agent.is_read_only |= described.is_some_and(Described::can_be_read_only);
    agent
}

/// Whether fleet learns how many tokens the agent uses.
pub fn reports_tokens(kind: &AgentKind) -> bool {
    adapter_of(kind)
        .is_some_and(|adapter| adapter.described().is_none_or(Described::reports_tokens))
}

/// The permission mode as the user would name it. `None` for a command agent, which has none.
pub fn permission_mode(agent: &Agent) -> Option<String> {
    let mode = permissions(agent)?.mode;
    Some(if agent.is_unattended && !agent.is_read_only { "unattended".into() } else { mode })
}

/// A warning that the agent can stop at a permission prompt, which would hold up a run.
/// `None` if the agent never asks.
pub fn prompt_warning(agent: &Agent) -> Option<String> {
    let mode = permissions(agent).filter(|permissions| permissions.can_ask)?.mode;
    let can_be_unattended = adapter_of(&agent.kind)?.described().is_none();
    Some(format!(
        "{} ({mode}) can stop at a permission prompt, and its task then waits for you.{}",
        agent.name(),
        if can_be_unattended { " To avoid that, start the work with --unattended." } else { "" }
    ))
}

fn permissions(agent: &Agent) -> Option<adapter::Permissions> {
    adapter_of(&agent.kind)?.permissions(agent).ok()
}

/// Advice for a caller whose sandbox has denied fleet something. `None` unless the caller is an
/// agent with such a sandbox.
pub fn sandbox_remedy(env: &Environment) -> Option<String> {
    adapter::NATIVE
        .iter()
        .filter(|adapter| env.var(adapter.facts().caller_marker).is_some())
        .find_map(|adapter| adapter.sandbox_remedy(env))
}

/// Copies a conversation's transcript to where the profile of `to` will find it, so that another
/// account of the same agent can resume it. Returns the conversation with its new path.
pub fn copy_conversation(
    conversation: &Conversation,
    to: &Agent,
    env: &Environment,
) -> Result<Conversation> {
    let Some(adapter) = adapter_of(&to.kind) else { return Ok(conversation.clone()) };
    match adapter.conversation_place() {
        ConversationPlace::Transcript => {}
        ConversationPlace::Task => return Ok(conversation.clone()),
        ConversationPlace::Account => {
            let problem = format!(
                "a conversation of {} stays with its account, so the new worker starts from the brief",
                to.name()
            );
            return Err(Error::new(Code::Usage, problem));
        }
    }
    let home = adapter.facts().home;
    let mut copy = conversation.clone();
    for from in adapter.transcript_files(conversation) {
        // The copy has the same path below the new home as the original has below the old home.
        let old_home_length = from.components().count().saturating_sub(home.transcript_depth);
        let below_home: PathBuf = from.components().skip(old_home_length).collect();
        copy.record = home.of(&to.profile, env).join(below_home);
        if files::real_path(&copy.record) != files::real_path(&from) {
            let unfinished = copy.record.with_extension("copying");
            files::make_parent(&copy.record)?;
            std::fs::copy(&from, &unfinished)
                .and_then(|_| std::fs::rename(unfinished, &copy.record))
                .at("copy", &from)?;
        }
    }
    Ok(copy)
}

/// Reads a recorded screen or transcript from tests/fixtures.
#[cfg(test)]
fn fixture(name: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name))
        .unwrap()
}
