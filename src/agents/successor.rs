//! Starts the fresh main agent of a rollover, and notices when it has taken up the work.
//!
//! Unlike a worker, this successor runs with the user's own settings, plugins and permissions.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use fleet_model::{Choices, Profile, limits};
use fleet_process::Environment;
use serde_json::Value;

use super::adapter::{AgentAdapter, native};
use super::command;
use crate::config::Config;
use crate::system::files;
use crate::system::tail::Tail;

/// Builds the successor's command line, with `prompt` as its first prompt.
pub fn argv(profile: &Profile, asked: &Choices, config: &Config, prompt: &str) -> Vec<String> {
    let extra_args = asked.extra_args.iter().cloned();
    if let Some(defined) = config.agents.get(&profile.agent) {
        let wrapper = profile.wrapper.iter().cloned();
        return wrapper.chain(command::fill(&defined.command, prompt)).chain(extra_args).collect();
    }
    let mut argv = profile.launcher(&profile.agent);
    if let Some(model) = asked.model.as_ref().or(profile.model.as_ref()) {
        argv.push(format!("--model={model}"));
    }
    argv.extend(extra_args);
    argv.extend(["--".into(), prompt.into()]);
    argv
}

/// Watches for the model's first response to the successor's prompt.
///
/// fleet is not told which transcript is the successor's. So it reads every new transcript, and
/// recognizes the prompt by a unique token in its text.
pub struct FirstReplyWatch {
    adapter: &'static dyn AgentAdapter,
    transcripts_dir: PathBuf,
    /// How many levels below `transcripts_dir` a transcript is.
    depth: usize,
    token: String,
    transcripts: HashMap<PathBuf, Transcript>,
}

enum Transcript {
    /// The file existed before the successor started, so it is never read.
    Old,
    New {
        tail: Tail,
        has_prompt: bool,
    },
}

impl FirstReplyWatch {
    /// Notes which transcripts exist, so call this before the agent starts. `None` for a command
    /// agent, which keeps no transcript.
    pub fn watch(agent: &str, env: &Environment, token: &str) -> Option<Self> {
        let adapter = native(agent)?;
        let home = adapter.facts().home;
        let transcripts_dir = home.locate(env).join(home.transcripts_dir);
        let depth = home.transcript_depth - 1;
        let existing = paths_at_depth(&transcripts_dir, depth);
        let transcripts = existing.into_iter().map(|path| (path, Transcript::Old)).collect();
        Some(Self { adapter, transcripts_dir, depth, token: token.into(), transcripts })
    }

    /// Reads the lines that are new since the last call. Returns whether any of them is a response
    /// of the model that comes after the prompt.
    pub fn has_replied(&mut self) -> bool {
        let mut is_answered = false;
        for path in paths_at_depth(&self.transcripts_dir, self.depth) {
            let transcript = self.transcripts.entry(path.clone()).or_insert_with(|| {
                let tail = Tail::from_start(path, limits::RECORD_LINE);
                Transcript::New { tail, has_prompt: false }
            });
            let Transcript::New { tail, has_prompt } = transcript else { continue };
            tail.read(|line: Value| {
                is_answered |= *has_prompt && self.adapter.is_from_model(&line);
                *has_prompt |= line.to_string().contains(&self.token);
            });
        }
        is_answered
    }
}

/// Lists everything that is exactly `depth` levels below `folder`.
fn paths_at_depth(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let mut paths = vec![folder.to_owned()];
    for _ in 0..depth {
        paths = paths.iter().flat_map(|path| files::children(path)).collect();
    }
    paths
}
