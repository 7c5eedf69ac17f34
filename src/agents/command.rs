//! Command agents: any program that the user configures as an agent.
//!
//! fleet can read neither a transcript nor a prompt of such a program. Its turn ends when it runs
//! `fleet reply`, which appends the reply to a file in the worker's folder.

use std::path::Path;
use std::time::{Duration, Instant};

use fleet_model::text::Excerpt;
use fleet_model::{Agent, Meter, TurnEnding, limits};

use super::{Activity, Observation, Observer, Prompt, Screen, ScreenCache, SubmitKey};
use crate::error::Result;
use crate::home::WorkerDir;
use crate::system::files;
use crate::system::tail::Tail;

/// The text in a configured command that fleet replaces with the prompt.
const PLACEHOLDER: &str = "{prompt}";

/// Whether the configured command has a place for the prompt.
pub fn takes_first_line(argv: &[String]) -> bool {
    argv.iter().any(|word| word.contains(PLACEHOLDER))
}

/// Builds the whole command line: the profile's wrapper, the configured command with `line` as its
/// prompt, and the user's extra arguments.
pub fn argv(agent: &Agent, template: &[String], line: &str) -> Vec<String> {
    agent
        .profile
        .wrapper
        .iter()
        .cloned()
        .chain(fill(template, line))
        .chain(agent.extra_args.clone())
        .collect()
}

/// Replaces each `{prompt}` in `template` with `line`.
pub fn fill(template: &[String], line: &str) -> impl Iterator<Item = String> {
    template.iter().map(move |word| word.replace(PLACEHOLDER, line))
}

/// The reply of a headless run: the last text that the program piped to `fleet reply`, or else the
/// contents of the file `output`. `None` if there is neither.
pub fn headless_reply(dir: &WorkerDir, output: Option<&Path>) -> Option<String> {
    let printed = || {
        let mut excerpt = Excerpt::new(limits::REPLY);
        std::io::copy(&mut std::fs::File::open(output?).ok()?, &mut excerpt).ok()?;
        Some(excerpt.finish().trim_end().into())
    };
    Tail::from_start(dir.replies(), limits::RECORD_LINE).collect().pop().or_else(printed)
}

/// The observer of a command agent. It reports only replies, and always calls the agent idle and
/// its prompt empty, because it has no way to tell otherwise.
pub struct CommandObserver {
    replies: Tail,
}

impl CommandObserver {
    /// Creates the empty file of replies, and starts to follow it.
    pub fn new(dir: &WorkerDir) -> Result<Self> {
        // `fleet reply` works only where this file exists.
        files::replace(&dir.replies(), "")?;
        Ok(Self { replies: Tail::from_start(dir.replies(), limits::RECORD_LINE) })
    }
}

impl Observer for CommandObserver {
    fn observe(&mut self, _: &mut ScreenCache) -> Vec<Observation> {
        let ended =
            |reply| Observation::Ended { ending: TurnEnding::Replied(reply), background: None };
        self.replies.collect().into_iter().map(ended).collect()
    }

    fn activity(&self) -> Activity {
        Activity::Idle
    }

    fn prompt(&self, _: &Screen) -> Prompt {
        Prompt::Empty
    }

    fn submit_key(&self) -> SubmitKey {
        SubmitKey::Enter
    }

    fn meter(&self) -> Meter {
        Meter::default()
    }

    fn last_written(&self) -> Option<Instant> {
        None
    }

    /// `fleet reply` wakes the host, so there is nothing to poll for.
    fn pace(&self) -> Option<Duration> {
        None
    }
}
