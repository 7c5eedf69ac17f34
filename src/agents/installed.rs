//! Asks each built-in agent for its version and its sign-in. No model is called.

use fleet_process::{Environment, Process};

use super::ANSWER_WITHIN;
use super::adapter::{AgentAdapter, AgentFacts, BUILT_IN};

/// How a built-in agent is set up on this machine.
pub struct Installation {
    pub facts: &'static AgentFacts,
    /// `None` if the agent is not installed, or does not start.
    pub version: Option<String>,
    /// How the caller is signed in. `None` if they are not.
    pub sign_in: Option<String>,
}

pub fn installed(env: &Environment) -> Vec<Installation> {
    let examine = |adapter: &&dyn AgentAdapter| Installation {
        facts: adapter.facts(),
        version: ask(adapter.facts().name, &["--version"], env),
        sign_in: adapter.sign_in(env),
    };
    BUILT_IN.iter().map(examine).collect()
}

/// What the program prints. `None` if it fails.
pub(super) fn ask(program: &str, args: &[&str], env: &Environment) -> Option<String> {
    let output =
        Process::new(program, env).log_arguments().args(args).output(ANSWER_WITHIN).ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
