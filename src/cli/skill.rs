use serde_json::json;

use super::render::line;
use super::{Exit, Out, Result};
use crate::ops::skill;

/// Teach a main agent to drive fleet
#[derive(clap::Subcommand)]
pub enum Args {
    /// Install the skill for Claude Code and Codex
    Install {
        /// Only for this one
        #[arg(long, value_parser = ["claude", "codex"])]
        agent: Option<String>,
    },
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let Self::Install { agent } = self;
        let files = skill::install(agent.as_deref())?;
        if out.json {
            out.document(&json!({ "installed": files }));
        } else {
            files.iter().for_each(|file| line(&format!("installed {}", file.display())));
        }
        Ok(Exit::Success)
    }
}
