//! Any program as a worker. It keeps no record, so its turns end with `fleet reply`.

use std::path::Path;
use std::time::{Duration, Instant};

use super::{Activity, Observation, Observer, Prompt, Screen, ScreenCache};
use crate::error::Result;
use crate::home::WorkerDir;
use crate::system::files;
use crate::system::tail::Tail;
use fleet_model::text::Excerpt;
use fleet_model::{Agent, Meter, TurnEnding, limits};

const PLACEHOLDER: &str = "{prompt}";

pub fn takes_first_line(argv: &[String]) -> bool {
    argv.iter().any(|word| word.contains(PLACEHOLDER))
}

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

pub fn fill(template: &[String], line: &str) -> impl Iterator<Item = String> {
    template.iter().map(move |word| word.replace(PLACEHOLDER, line))
}

/// What it piped to `fleet reply`, or else what it printed.
pub fn headless_reply(dir: &WorkerDir, output: Option<&Path>) -> Option<String> {
    let printed = || {
        let mut excerpt = Excerpt::new(limits::REPLY);
        std::io::copy(&mut std::fs::File::open(output?).ok()?, &mut excerpt).ok()?;
        Some(excerpt.finish().trim_end().into())
    };
    Tail::from_start(dir.replies(), limits::RECORD_LINE).collect().pop().or_else(printed)
}

pub struct CommandAgent {
    replies: Tail,
}

impl CommandAgent {
    pub fn new(dir: &WorkerDir) -> Result<Self> {
        // `fleet reply` works only where this file exists.
        files::replace(&dir.replies(), "")?;
        Ok(Self { replies: Tail::from_start(dir.replies(), limits::RECORD_LINE) })
    }
}

impl Observer for CommandAgent {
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

    fn meter(&self) -> Meter {
        Meter::default()
    }

    fn last_written(&self) -> Option<Instant> {
        None
    }

    fn pace(&self) -> Option<Duration> {
        None
    }
}
