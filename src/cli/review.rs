use std::time::Duration;

use super::choices::AgentArgs;
use super::{Exit, Out, Result};
use crate::ops::context::View;
use crate::ops::{lookup, review};

/// Have a fresh agent judge a checked task, in a checkout and a pane of its own
#[derive(clap::Args)]
#[command(
    mut_arg("agent", |it| it.help("The reviewer [default: the plan's or the configured one, else the builder's agent]")),
    mut_arg("profile", |it| it.help("The account to use [default: neither the builder's nor yours, if there is one]"))
)]
pub struct Args {
    name: String,
    #[command(flatten)]
    agent: AgentArgs,
    /// The reviewer's deadline, such as 20m [default: review_timeout, an hour]
    #[arg(long, value_name = "TIME", value_parser = crate::config::duration)]
    timeout: Option<Duration>,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        let views = [review::start_review(
            &cx,
            &lookup::task_to_change(&cx, &self.name)?,
            &self.agent.into(),
            self.timeout,
        )?];
        out.outcomes(&views, |View { task, .. }| {
            format!("{}; for the verdict: fleet wait {}", task.summary(), task.name())
        });
        Ok(Exit::worst(&views, Exit::by_refusal))
    }
}
