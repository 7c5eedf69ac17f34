use std::time::Duration;

use serde_json::json;

use super::render::line;
use super::{Exit, Out, Result, prime};
use crate::briefs;
use crate::ops::main_agent::{self, PANE_NAME, Successor};
use fleet_model::Choices;
use fleet_model::text::printable;

/// Start a fresh, primed main agent in a new pane, and report once it has taken up the work
#[derive(clap::Args)]
pub struct Args {
    /// What only this conversation knows; it is kept as a note until the next one is carried
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    carry: Option<String>,
    /// claude, codex, or one from config.toml [default: the caller's]
    #[arg(long)]
    agent: Option<String>,
    /// The agent's model
    #[arg(long)]
    model: Option<String>,
    /// Stop waiting for it, with exit code 124, after this time
    #[arg(long, value_name = "TIME", value_parser = crate::config::duration, default_value = "100s")]
    timeout: Duration,
    /// Further arguments for the agent
    #[arg(last = true, value_name = "AGENT-ARGS")]
    extra_args: Vec<String>,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let Self { carry, agent, model, timeout, extra_args } = self;
        let (cx, asked) =
            (out.context()?, Choices { agent, model, extra_args, ..Choices::default() });
        let primer = || Ok(printable(&briefs::prime(prime::primer(&cx)?, true)));
        let Successor { agent, runner, pane } =
            main_agent::rollover(&cx, &asked, carry.as_deref(), timeout, primer)?;
        if out.json {
            out.document(&json!({ "agent": agent, "runner": runner, "pane": pane.id }));
        } else {
            line(&format!(
                "A fresh {agent} has taken up the work in {PANE_NAME}, the {runner} pane {}. Leave the tasks to it, and end this conversation.",
                pane.id
            ));
        }
        Ok(Exit::Success)
    }
}
