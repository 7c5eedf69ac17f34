//! Arguments that several commands share.

use std::path::PathBuf;

use fleet_model::{Choices, MachineName, ProfileName};

use super::{Result, message};

/// The instructions for an agent, given either as a file or as text.
#[derive(clap::Args, Default)]
#[group(id = "text", required = true, multiple = false)]
pub struct Brief {
    /// A file with your instructions for the agent; - reads standard input
    #[arg(long, value_name = "FILE")]
    brief: Option<PathBuf>,
    /// Your instructions for the agent, as text
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: Option<String>,
}

impl Brief {
    pub fn is_given(&self) -> bool {
        self.brief.is_some() || self.prompt.is_some()
    }

    /// Returns the instructions. Fails if the file cannot be read or the text is empty.
    pub fn read(self) -> Result<String> {
        message::read("brief", self.prompt, self.brief.as_deref())
    }
}

/// The flags that choose an agent, its account and its settings.
#[derive(clap::Args)]
pub struct AgentArgs {
    /// The agent to run: claude, codex, pi, copilot, opencode, gemini, grok, or one from config.toml
    /// [default: the configured agent, else the one of claude and codex that is running this command,
    /// else the first of those that is installed]
    #[arg(long)]
    agent: Option<String>,
    /// The account to use; see `fleet profiles` [default: the account with the most quota left for
    /// each worker]
    #[arg(long)]
    profile: Option<ProfileName>,
    /// The model for the agent to use
    #[arg(long)]
    model: Option<String>,
    /// The reasoning effort for the agent to use, such as high
    #[arg(long)]
    effort: Option<String>,
    /// What the agent may do without asking: Claude Code's permission mode; for Codex, an approval
    /// policy, a sandbox, or both with a comma between; for another agent, one of its modes
    #[arg(long, value_name = "MODE")]
    permission_mode: Option<String>,
    /// Let the agent start its MCP servers
    #[arg(long)]
    mcp: bool,
    /// Further arguments to pass to the agent, after --
    #[arg(last = true, value_name = "AGENT-ARGS")]
    extra_args: Vec<String>,
}

impl From<AgentArgs> for Choices {
    fn from(args: AgentArgs) -> Self {
        let AgentArgs { agent, profile, model, effort, permission_mode, mcp, extra_args } = args;
        Self { agent, profile, model, effort, permission_mode, mcp, extra_args, unattended: None }
    }
}

/// The flag that chooses where workers run.
#[derive(clap::Args)]
pub struct Machines {
    /// The machine to work on, from [machines] in config.toml, or `local`. With several names, repeated or with commas
    /// between them, work goes where a slot is free
    #[arg(long = "machine", value_name = "NAME", value_delimiter = ',')]
    pub machines: Vec<MachineName>,
}

/// The flags that decide whether workers may stop to ask for permission.
#[derive(clap::Args, Clone, Copy)]
pub struct Attendance {
    /// Run agents in their sandbox, where they may edit, test and commit. Whatever else would need
    /// your permission is denied, so no agent stops to ask
    #[arg(long)]
    pub unattended: bool,
    /// Let agents ask for permission, even if the plan or config.toml says `unattended`
    #[arg(long, conflicts_with = "unattended")]
    pub attended: bool,
}

impl Attendance {
    /// Whether the user asked for unattended agents. `None` if they gave neither flag.
    pub fn unattended(self) -> Option<bool> {
        (self.unattended || self.attended).then_some(self.unattended)
    }
}

/// The flags that decide whether a doubt keeps work from landing.
#[derive(clap::Args, Clone, Copy)]
pub struct Strictness {
    /// Check work that changes any test against the old tests too, and land no work while it has an
    /// open doubt. --unattended implies this
    #[arg(long)]
    pub strict: bool,
    /// Only report doubts, whatever --unattended, the plan or the configuration says
    #[arg(long, conflicts_with = "strict")]
    pub no_strict: bool,
}

impl Strictness {
    /// Whether the user asked for strict terms. `None` if they gave neither flag.
    pub fn strict(self) -> Option<bool> {
        (self.strict || self.no_strict).then_some(self.strict)
    }
}
