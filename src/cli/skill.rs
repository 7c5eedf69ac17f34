//! `fleet skill`: installs the instructions with which a main agent runs fleet.

use clap::builder::PossibleValuesParser;
use fleet_process::Environment;
use serde_json::json;

use super::render::line;
use super::{Exit, Out, Result};
use crate::agents;
use crate::ops::main_agent;

/// Teach your agents to run fleet for you
#[derive(clap::Subcommand)]
pub enum Args {
    /// Install fleet's skill, a page of instructions, for Claude Code, Codex and each other
    /// agent that is installed
    Install {
        /// Install the skill only for this agent
        #[arg(long, value_parser = PossibleValuesParser::new(agents::built_in_names()))]
        agent: Option<String>,
    },
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let Self::Install { agent } = self;
        let files = main_agent::install_skill(&Environment::of_this_process(), agent.as_deref())?;
        if out.json {
            out.document(&json!({ "installed": files }));
        } else {
            for file in &files {
                line(&format!("installed {}", file.display()));
            }
        }
        Ok(Exit::Success)
    }
}
