//! What is particular to each agent: its launch, its screen, and its record of turns.

mod adapter;
mod claude;
mod codex;
mod command;
pub mod environment;
pub mod headless;
mod installed;
mod screen;
mod screen_cache;
mod select;
mod startup;
pub mod successor;

use fleet_model::Agent;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use fleet_runners::Key;

use crate::error::{IoContext, Result};
use crate::home::WorkerDir;
use crate::system::files;
use crate::system::tail::Tail;
use adapter::adapter_for;
pub use adapter::built_in_names;
use fleet_model::{AgentKind, Conversation, Dialog, Meter, Profile, Spec, TurnEnding, limits};
use fleet_process::Environment;
pub use installed::{Installation, installed};
pub use screen::{Prompt, Screen};
pub use screen_cache::ScreenCache;
pub use select::{ensure_installed, ensure_launchable, name_of, on_profile};

/// How often an agent's files are read: while something is going on, at a dialog, and while idle.
/// Each is a `stat`; inotify would run out at 128 workers.
const BUSY_PACE: Duration = Duration::from_millis(25);
const DIALOG_PACE: Duration = Duration::from_millis(250);
const IDLE_PACE: Duration = Duration::from_secs(2);

/// How long an agent may take to answer a question about itself, such as its version.
const ANSWER_WITHIN: Duration = Duration::from_secs(120);

/// Everything that an agent's command line is made from.
pub struct Invocation<'a> {
    pub spec: &'a Spec,
    pub dir: &'a WorkerDir,
    pub env: &'a Environment,
    pub fleet: &'a Path,
    pub first_line: Option<&'a str>,
    pub resume: Option<&'a Conversation>,
    pub scratch: &'a Path,
    /// What a commit writes to, outside the worktree.
    pub git_dirs: &'a dyn Fn() -> Result<Vec<PathBuf>>,
}

impl Invocation<'_> {
    /// What the agent may write to besides the folder that it runs in.
    fn further_dirs(&self) -> Vec<PathBuf> {
        let rest_of_worktree = self.spec.dir.as_ref().map(|_| self.spec.worktree.clone());
        [self.scratch.into()].into_iter().chain(rest_of_worktree).collect()
    }

    pub fn argv(&self) -> Result<Vec<String>> {
        match &self.spec.agent.kind {
            AgentKind::BuiltIn(stored) => adapter_for(&stored.agent)?.argv(self),
            AgentKind::Command { argv } => {
                Ok(command::argv(&self.spec.agent, argv, self.first_line.unwrap_or_default()))
            }
        }
    }
}

/// Whether the first line can be given as an argument, which is surer than typing it.
pub fn takes_first_line(kind: &AgentKind) -> bool {
    match kind {
        AgentKind::Command { argv } => command::takes_first_line(argv),
        AgentKind::BuiltIn(_) => true,
    }
}

/// Follows one launch of an agent.
pub trait Observer {
    /// What has happened since the last call, in order.
    fn observe(&mut self, screen_cache: &mut ScreenCache) -> Vec<Observation>;
    fn activity(&self) -> Activity;
    fn prompt(&self, screen: &Screen) -> Prompt;
    fn meter(&self) -> Meter;
    /// When its record last grew. `None` for an agent that keeps none.
    fn last_written(&self) -> Option<Instant>;
    /// How soon to call `observe` again, if the host's bell does not ring first.
    fn pace(&self) -> Option<Duration>;
}

/// By the agent's own account. It can be busy with no turn on record, as when it compacts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    Starting,
    Idle,
    Busy,
}

#[derive(Debug, PartialEq)]
pub enum Observation {
    Conversation(Conversation),
    /// The agent recorded this prompt. In mid-turn, it joins the turn.
    Prompted {
        text: String,
        mid_turn: bool,
    },
    /// The agent went back to work with no new prompt from fleet or a person.
    Continued,
    Ended {
        ending: TurnEnding,
        background: Option<String>,
    },
    BackgroundEnded,
    Dialog(Option<Dialog>),
    /// A step towards trusting the user's repository.
    Press(Key),
}

/// Call this before the agent starts: what a resumed record holds by then is old.
pub fn observer(
    spec: &Spec,
    dir: &WorkerDir,
    env: &Environment,
    resume: Option<&Conversation>,
) -> Result<Box<dyn Observer>> {
    Ok(match &spec.agent.kind {
        AgentKind::BuiltIn(stored) => adapter_for(&stored.agent)?.observer(spec, dir, env, resume),
        AgentKind::Command { .. } => Box::new(command::CommandAgent::new(dir)?),
    })
}

/// Whether a conversation's record shows a prompt with this line in it.
pub fn has_receipt(kind: &AgentKind, conversation: &Conversation, line: &str) -> bool {
    let mut found = false;
    let mut visit = |seen: Observation| {
        found |= matches!(seen, Observation::Prompted { text, .. } if text.contains(line))
    };
    let record = Tail::from_start(conversation.record.clone(), limits::RECORD_LINE);
    if let AgentKind::BuiltIn(stored) = kind
        && let Some(adapter) = adapter::built_in(&stored.agent)
    {
        adapter.replay(record, &mut visit);
    }
    found
}

/// The permission mode as the user would name it. `None` for a command agent, which has none.
pub fn permission_mode(agent: &Agent) -> Option<String> {
    permissions(agent).map(|permissions| permissions.mode)
}

/// A warning for an agent that can stop at a permission prompt, which holds up an unattended run.
pub fn prompt_warning(agent: &Agent) -> Option<String> {
    let adapter::Permissions { mode, to_avoid_prompts } = permissions(agent)?;
    Some(format!(
        "{} ({mode}) can stop at a permission prompt, and its task then waits for you. \
     To avoid that, under [permissions] in config.toml, {}.",
        agent.name(),
        to_avoid_prompts?
    ))
}

fn permissions(agent: &Agent) -> Option<adapter::Permissions> {
    let AgentKind::BuiltIn(stored) = &agent.kind else { return None };
    adapter::built_in(&stored.agent)?.permissions(agent).ok()
}

/// What to do if the caller is an agent whose sandbox has denied fleet something.
pub fn sandbox_remedy(env: &Environment) -> Option<String> {
    let callers = adapter::BUILT_IN.iter().filter(|it| env.var(it.facts().caller_marker).is_some());
    callers.filter_map(|adapter| adapter.sandbox_remedy(env)).next()
}

/// Copies a conversation's record to where another profile of the same agent will find it.
pub fn carry(conversation: &Conversation, to: &Profile, env: &Environment) -> Result<Conversation> {
    let from = &conversation.record;
    let Some(home) = environment::home_of(&to.agent) else { return Ok(conversation.clone()) };
    let skipped = from.components().count().saturating_sub(home.record_depth);
    let record = home.of(to, env).join(from.components().skip(skipped).collect::<PathBuf>());
    if record.canonicalize().ok() != from.canonicalize().ok() {
        let unfinished = record.with_extension("copying");
        files::make_parent(&record)?;
        std::fs::copy(from, &unfinished)
            .and_then(|_| std::fs::rename(unfinished, &record))
            .at("copy", from)?;
    }
    Ok(Conversation { id: conversation.id.clone(), record })
}

#[cfg(test)]
fn fixture(name: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name))
        .unwrap()
}
