//! `fleet rollover`: replaces the main agent with a fresh session.

use std::time::Duration;

use fleet_model::text::printable;
use fleet_model::{Choices, ProfileName};
use serde_json::json;

use super::render::line;
use super::{Exit, Out, Result, prime};
use crate::briefs;
use crate::config::duration;
use crate::ops::main_agent::{self, PANE_NAME, Successor};

/// Replace the main agent with a fresh session when its context is getting full.
///
/// A main agent is a Claude Code or Codex session that runs fleet for you. This starts a new
/// session in a new pane, gives it what `fleet prime` prints, and returns once it has responded.
/// The workers keep running, and you end the old session yourself.
#[derive(clap::Args)]
pub struct Args {
    /// What the new session should know from the old conversation. It is kept as a note until a
    /// later --carry replaces it
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    carry: Option<String>,
    /// The agent to start: claude, codex, or a command agent from config.toml [default: the agent
    /// that is running this command]
    #[arg(long)]
    agent: Option<String>,
    /// The account that the new session uses, which also decides its agent; see `fleet profiles`
    /// [default: the account of the agent that is running this command]
    #[arg(long)]
    profile: Option<ProfileName>,
    /// The model for the agent to use
    #[arg(long)]
    model: Option<String>,
    /// Exit with code 124 if the new session has not responded within this time
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "100s")]
    timeout: Duration,
    /// Further arguments to pass to the agent, after --
    #[arg(last = true, value_name = "AGENT-ARGS")]
    extra_args: Vec<String>,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let Self { carry, agent, profile, model, timeout, extra_args } = self;
        let cx = out.context()?;
        let choices = Choices { agent, profile, model, extra_args, ..Choices::default() };
        // A closure, because the primer has to include the note that `rollover` makes of `carry`.
        let primer = || Ok(printable(&briefs::prime_after_rollover(prime::primer(&cx)?)));
        let Successor { agent, profile, runner, pane } =
            main_agent::rollover(&cx, &choices, carry.as_deref(), timeout, primer)?;
        if out.json {
            out.document(
                &json!({ "agent": agent, "profile": profile, "runner": runner, "pane": pane.id }),
            );
        } else {
            let account =
                if profile.is_default() { String::new() } else { format!(" on {profile}") };
            line(&format!(
                "A fresh {agent}{account} has taken up the work in {PANE_NAME}, the {runner} pane {}. \
                 Leave the tasks to it, and end this conversation.",
                pane.id
            ));
        }
        Ok(Exit::Success)
    }
}
