//! A fresh main agent. Unlike a worker, it runs with the user's own settings, plugins and permissions.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::adapter::{AgentAdapter, built_in};
use crate::config::Config;
use crate::system::files;
use crate::system::tail::Tail;
use fleet_model::{Choices, limits};
use fleet_process::Environment;

pub fn argv(agent: &str, asked: &Choices, config: &Config, prompt: &str) -> Vec<String> {
    let more = asked.extra_args.iter().cloned();
    match config.agents.get(agent) {
        Some(defined) => super::command::fill(&defined.command, prompt).chain(more).collect(),
        None => {
            let model = asked.model.iter().map(|model| format!("--model={model}"));
            [agent.into()]
                .into_iter()
                .chain(model)
                .chain(more)
                .chain(["--".into(), prompt.into()])
                .collect()
        }
    }
}

/// Watches for a new conversation in which the model has answered a certain prompt.
pub struct FirstReplyWatch {
    adapter: &'static dyn AgentAdapter,
    home: PathBuf,
    depth: usize,
    token: String,
    /// `None` for a record that was there before. Otherwise, whether it has shown the prompt.
    records: HashMap<PathBuf, Option<(Tail, bool)>>,
}

impl FirstReplyWatch {
    /// Call this before the agent starts. `None` for an agent that keeps no record.
    pub fn watch(agent: &str, env: &Environment, token: &str) -> Option<Self> {
        let adapter = built_in(agent)?;
        let home = adapter.facts().home;
        let (folder, depth) = (home.locate(env).join(home.records), home.record_depth - 1);
        let records = below(&folder, depth).into_iter().map(|old| (old, None)).collect();
        Some(Self { adapter, home: folder, depth, token: token.into(), records })
    }

    pub fn has_happened(&mut self) -> bool {
        let mut is_answered = false;
        for path in below(&self.home, self.depth) {
            let fresh = || Some((Tail::from_start(path.clone(), limits::RECORD_LINE), false));
            if let Some((tail, is_prompted)) =
                self.records.entry(path.clone()).or_insert_with(fresh)
            {
                tail.read(|line: Value| {
                    is_answered |= *is_prompted && self.adapter.is_from_model(&line);
                    *is_prompted |= line.to_string().contains(&self.token);
                });
            }
        }
        is_answered
    }
}

fn below(folder: &Path, depth: usize) -> Vec<PathBuf> {
    (0..depth).fold(vec![folder.into()], |level, _| {
        level.iter().flat_map(|it| files::children(it)).collect()
    })
}
