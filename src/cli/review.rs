//! `fleet review`: starts a reviewer for a checked task.

use std::time::Duration;

use super::choices::{AgentArgs, Machines};
use super::{Exit, Out, Result};
use crate::config::duration;
use crate::ops::context::View;
use crate::ops::{lookup, review};

const AGENT_HELP: &str = "The agent that reviews [default: the reviewer that the plan or the \
    configuration names; else whichever agent has a separate account to review \
    on, with ties going to the agent that did the work]";
const PROFILE_HELP: &str = "The account to review on [default: if possible, an account that \
    neither the task's worker nor your main agent uses]";
const MACHINE_HELP: &str =
    "The machine to review on, or several to choose from [default: the task's own]";

/// Have a fresh agent review a checked task's work.
///
/// The reviewer has a checkout and a pane of its own, and does not see the worker's replies. Get
/// its verdict with `fleet wait`.
#[derive(clap::Args)]
#[command(
    mut_arg("agent", |arg| arg.help(AGENT_HELP)),
    mut_arg("profile", |arg| arg.help(PROFILE_HELP)),
    mut_arg("machines", |arg| arg.help(MACHINE_HELP))
)]
pub struct Args {
    /// The task to review
    name: String,
    #[command(flatten)]
    agent: AgentArgs,
    #[command(flatten)]
    place: Machines,
    /// How long the reviewer may take, such as 20m [default: the review_timeout setting, which is
    /// an hour unless you change it]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    timeout: Option<Duration>,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        let task = lookup::task_to_change(&cx, &self.name)?;
        let views = [review::start_review(
            &cx,
            &task,
            &self.agent.into(),
            self.timeout,
            &self.place.machines,
        )?];
        out.outcomes(&views, |View { task, .. }| {
            format!("{}; for the verdict: fleet wait {}", task.summary(), task.name())
        });
        Ok(Exit::worst(&views, Exit::by_refusal))
    }
}
