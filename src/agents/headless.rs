//! Runs an agent headless: once, with no terminal, and with the prompt on standard input.
//!
//! This file builds the command line and interprets the output. `ops::headless` runs the process.

use std::path::{Path, PathBuf};

use fleet_model::{Agent, AgentKind, ErrorCause, Meter, TurnEnding, limits};
use fleet_process::Environment;

use super::adapter::adapter_for;
use super::command;
use crate::error::Result;
use crate::home::WorkerDir;
use crate::system::tail::Tail;

/// One try at a headless run. A run makes further attempts after a usage limit or a transient
/// error.
pub struct Attempt<'a> {
    pub agent: &'a Agent,
    pub env: &'a Environment,
    pub dir: &'a WorkerDir,
    /// The folder that the agent runs in.
    pub folder: &'a Path,
    /// Other folders that the agent is given access to.
    pub extra_dirs: &'a [PathBuf],
    pub read_only: bool,
    pub prompt: &'a str,
}

/// How an attempt's process has ended.
pub struct Exit<'a> {
    /// The end of its standard error.
    pub errors: &'a str,
    /// `None` unless it exited by itself.
    pub code: Option<i32>,
}

/// How an attempt ended, and what it used.
#[derive(Debug, Default)]
pub struct Report {
    /// `None` if the agent did not say how its turn ended, for example because it crashed.
    pub ending: Option<TurnEnding>,
    /// Whether the error came from the network or the vendor's servers, so that a retry may
    /// succeed.
    pub is_transient: bool,
    pub meter: Meter,
}

impl Attempt<'_> {
    /// Builds the attempt's command line.
    pub fn argv(&self) -> Result<Vec<String>> {
        match &self.agent.kind {
            AgentKind::BuiltIn(stored) => adapter_for(stored)?.headless_argv(self),
            AgentKind::Command { argv } => Ok(command::argv(self.agent, argv, self.prompt)),
        }
    }

    /// Works out how the attempt ended. `output` is the file with the agent's standard output,
    /// `errors` is the end of its standard error, and `code` is its exit code, if it exited by
    /// itself.
    pub fn read(&self, output: &Path, errors: &str, code: Option<i32>) -> Result<Report> {
        let records = Tail::from_start(output.into(), limits::RECORD_LINE);
        let mut report = match &self.agent.kind {
            AgentKind::BuiltIn(stored) => {
                adapter_for(stored)?.headless_report(self, records, &Exit { errors, code })
            }
            AgentKind::Command { .. } => {
                // What a program printed counts as its reply only if the program succeeded.
                let printed = (code == Some(0)).then_some(output);
                let ending = command::headless_reply(self.dir, printed).map(TurnEnding::Replied);
                Report { ending, ..Report::default() }
            }
        };
        report.is_transient |= errors.lines().any(is_tool_host_failure);
        Ok(report)
    }
}

/// Whether a request that got this HTTP status is worth retrying. An authentication error is not.
pub(super) fn is_transient_status(status: u64) -> bool {
    ErrorCause::of_status(status) == ErrorCause::Server
}

/// Whether this line of standard error says that the agent lost touch with its tool host, the
/// separate process in which it runs some tools.
fn is_tool_host_failure(line: &str) -> bool {
    let line = line.to_lowercase().replace('-', " ");
    let has_any = |words: &[&str]| words.iter().any(|word| line.contains(word));
    has_any(&["code mode host", "tool host"])
        && has_any(&["timed out", "connect", "reach", "handshake", "exited", "unavailable"])
}
