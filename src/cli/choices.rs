//! Arguments that several commands share.

use std::path::PathBuf;

use super::{Result, message};
use fleet_model::{Choices, ProfileName};

#[derive(clap::Args)]
#[group(id = "text", required = true, multiple = false)]
pub struct Brief {
    /// A file that says what to do; - is standard input
    #[arg(long, value_name = "FILE")]
    brief: Option<PathBuf>,
    /// What to do, in place of a file
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: Option<String>,
}

impl Brief {
    pub fn read(self) -> Result<String> {
        message::read("brief", self.prompt, self.brief.as_deref())
    }
}

#[derive(clap::Args)]
pub struct AgentArgs {
    /// claude, codex, or one from config.toml [default: the caller's, else the first installed]
    #[arg(long)]
    agent: Option<String>,
    /// The account to use [default: the one with the most room]
    #[arg(long)]
    profile: Option<ProfileName>,
    /// The agent's model
    #[arg(long)]
    model: Option<String>,
    /// The agent's reasoning effort
    #[arg(long)]
    effort: Option<String>,
    /// Claude Code's mode; or Codex's approval policy, its sandbox, or both with a comma
    #[arg(long, value_name = "MODE")]
    permission_mode: Option<String>,
    /// Let the agent start its MCP servers
    #[arg(long)]
    mcp: bool,
    /// Further arguments for the agent
    #[arg(last = true, value_name = "AGENT-ARGS")]
    extra_args: Vec<String>,
}

impl From<AgentArgs> for Choices {
    fn from(args: AgentArgs) -> Self {
        let AgentArgs { agent, profile, model, effort, permission_mode, mcp, extra_args } = args;
        Self { agent, profile, model, effort, permission_mode, mcp, extra_args }
    }
}
