//! Any program as a worker. It keeps no record, so its turns end with `fleet reply`.

use std::time::{Duration, Instant};

use super::{Activity, Invocation, Look, Observation, Observer, Prompt, Screen};
use crate::error::Result;
use crate::home::WorkerDir;
use crate::model::{Ending, limits};
use crate::system::files;
use crate::system::tail::Tail;

const PLACEHOLDER: &str = "{prompt}";

pub fn takes_first_line(argv: &[String]) -> bool {
    argv.iter().any(|word| word.contains(PLACEHOLDER))
}

pub fn argv(invocation: &Invocation, template: &[String]) -> Vec<String> {
    let line = invocation.first_line.unwrap_or_default();
    let filled = template.iter().map(|word| word.replace(PLACEHOLDER, line));
    filled.chain(invocation.spec.agent.extra_args.iter().cloned()).collect()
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
    fn observe(&mut self, _: &mut Look) -> Vec<Observation> {
        let ended = |reply| Observation::Ended { ending: Ending::Replied(reply), background: None };
        self.replies.collect().into_iter().map(ended).collect()
    }

    fn activity(&self) -> Activity {
        Activity::Idle
    }

    fn prompt(&self, _: &Screen) -> Prompt {
        Prompt::Empty
    }

    fn last_written(&self) -> Option<Instant> {
        None
    }

    fn pace(&self) -> Option<Duration> {
        None
    }
}
