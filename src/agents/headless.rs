//! One attempt at a run with no terminal. The prompt goes to standard input.

use std::path::{Path, PathBuf};

use super::adapter::adapter_for;
use super::command;
use crate::error::Result;
use crate::home::WorkerDir;
use crate::system::tail::Tail;
use fleet_model::{Agent, AgentKind, Meter, TurnEnding, limits};
use fleet_process::Environment;

pub struct Attempt<'a> {
    pub agent: &'a Agent,
    pub env: &'a Environment,
    pub dir: &'a WorkerDir,
    pub folder: &'a Path,
    pub more_dirs: &'a [PathBuf],
    pub read_only: bool,
    pub prompt: &'a str,
}

#[derive(Debug, Default)]
pub struct Report {
    /// `None` if the agent left no word of how its turn ended.
    pub ending: Option<TurnEnding>,
    /// Whether an error came from the network or the vendor's servers, and may pass.
    pub is_transient: bool,
    pub meter: Meter,
}

impl Attempt<'_> {
    pub fn argv(&self) -> Result<Vec<String>> {
        match &self.agent.kind {
            AgentKind::BuiltIn(stored) => adapter_for(&stored.agent)?.headless_argv(self),
            AgentKind::Command { argv } => Ok(command::argv(self.agent, argv, self.prompt)),
        }
    }

    /// `output` holds what the agent printed, and `errors` is the end of its standard error.
    pub fn read(&self, output: &Path, errors: &str, code: Option<i32>) -> Result<Report> {
        let records = Tail::from_start(output.into(), limits::RECORD_LINE);
        let mut report = match &self.agent.kind {
            AgentKind::BuiltIn(stored) => {
                adapter_for(&stored.agent)?.headless_report(self, records)
            }
            AgentKind::Command { .. } => {
                let printed = (code == Some(0)).then_some(output);
                let ending = command::headless_reply(self.dir, printed).map(TurnEnding::Replied);
                Report { ending, ..Report::default() }
            }
        };
        report.is_transient |= errors.lines().any(is_tool_host_failure);
        Ok(report)
    }
}

/// An authentication error is not among them.
pub(super) fn is_transient_status(status: u64) -> bool {
    matches!(status, 408 | 429 | 500..)
}

/// The agents run some tools in a process of their own, and can lose touch with it.
fn is_tool_host_failure(line: &str) -> bool {
    let line = line.to_lowercase().replace('-', " ");
    let has_any = |words: &[&str]| words.iter().any(|word| line.contains(word));
    has_any(&["code mode host", "tool host"])
        && has_any(&["timed out", "connect", "reach", "handshake", "exited", "unavailable"])
}
