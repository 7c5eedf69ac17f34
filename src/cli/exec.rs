//! `fleet exec`: one headless run, which has no worktree or pane.

use std::path::PathBuf;
use std::time::Duration;

use fleet_model::HeadlessOutcome;

use super::choices::{AgentArgs, Brief};
use super::render::row::Row;
use super::render::{line, note};
use super::{Exit, Out, Result};
use crate::config::duration;
use crate::display;
use crate::ops::headless::{self, HeadlessOptions};
use crate::ops::worker;

/// Run an agent once in this folder, with no worktree or pane, and print its reply.
///
/// If the account reaches a usage limit, the run moves to another account.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    brief: Brief,
    /// A file that the agent must write for the run to succeed [default: none; the agent must give
    /// a reply instead]
    #[arg(long, value_name = "PATH")]
    artifact: Option<PathBuf>,
    /// The run's name in `fleet status` [default: exec-N]
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    agent: AgentArgs,
    #[command(flatten)]
    flags: HeadlessFlags,
    /// Do not move to another account at a usage limit
    #[arg(long)]
    no_reroute: bool,
    /// If a usage limit resets within this time, wait for that instead of moving to another account
    #[arg(long, value_name = "TIME", value_parser = duration)]
    wait_for_reset: Option<Duration>,
    /// Wait to start until there is an account on which no worker is busy
    #[arg(long)]
    queue: bool,
}

/// The flags that `exec` and `fanout` share.
#[derive(clap::Args)]
pub struct HeadlessFlags {
    /// Another folder that the agent may use; may be repeated
    #[arg(long, value_name = "DIR")]
    add_dir: Vec<PathBuf>,
    /// End an attempt after a time such as 90s or 20m
    #[arg(long, value_name = "TIME", value_parser = duration)]
    timeout: Option<Duration>,
    /// How many times to try again after a fault of the network or the vendor's servers
    #[arg(long, value_name = "N", default_value_t = 2)]
    retries: u32,
    /// The pause before the first retry; it doubles each time
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "5s")]
    retry_delay: Duration,
}

impl From<HeadlessFlags> for HeadlessOptions {
    fn from(HeadlessFlags { add_dir, timeout, retries, retry_delay }: HeadlessFlags) -> Self {
        Self { more_dirs: add_dir, timeout, retries, retry_delay, ..Self::default() }
    }
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let options = HeadlessOptions {
            name: self.name,
            text: self.brief.read()?,
            choices: self.agent.into(),
            artifact: self.artifact,
            reroutes: !self.no_reroute,
            wait_for_reset: self.wait_for_reset.unwrap_or_default(),
            queues: self.queue,
            ..self.flags.into()
        };
        let cx = out.context()?;
        let view = headless::exec(&cx, options)?;
        let task = &view.task;
        let reply = worker::latest_reply(&cx.ledger, task)?;
        let outcome = task.session.headless_result.as_ref().map(|result| result.outcome);
        if out.json {
            let artifact = task.spec.headless.as_ref().and_then(|run| run.artifact.as_ref());
            out.rows([Row::of(&view)
                .with_reply(&reply)
                .with("outcome", outcome)
                .with("artifact", artifact)]);
        } else {
            if let Ok(text) = &reply.text {
                line(text);
            }
            note(&format!("{}: {}: {}", task.name(), task.state(), display::summary(task)));
        }
        Ok(match outcome {
            Some(HeadlessOutcome::Succeeded) => Exit::Success,
            Some(HeadlessOutcome::Limited) => Exit::NoQuota,
            Some(HeadlessOutcome::TimedOut) => Exit::TimedOut,
            Some(HeadlessOutcome::Failed) | None => Exit::Attention,
        })
    }
}
