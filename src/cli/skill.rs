use serde_json::json;

use super::render::line;
use super::{Exit, Out, Result};
use crate::ops::main_agent;

/// Teach a main agent to drive fleet
#[derive(clap::Subcommand)]
pub enum Args {
    /// Install the skill for Claude Code and Codex
    Install {
        /// Only for this one
        #[arg(long, value_parser = clap::builder::PossibleValuesParser::new(crate::agents::built_in_names()))]
        agent: Option<String>,
    },
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let Self::Install { agent } = self;
        let files =
            main_agent::install(&fleet_process::Environment::of_this_process(), agent.as_deref())?;
        if out.json {
            out.document(&json!({ "installed": files }));
        } else {
            files.iter().for_each(|file| line(&format!("installed {}", file.display())));
        }
        Ok(Exit::Success)
    }
}
