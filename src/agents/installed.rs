//! Asks each built-in agent for its version and its sign-in. No model is called.

use fleet_process::{Environment, Process};

use super::QUERY_TIMEOUT;
use super::adapter::{AgentAdapter, AgentFacts, BUILT_IN};

/// How a built-in agent is set up on this machine.
pub struct Installation {
    pub facts: &'static AgentFacts,
    /// `None` if the agent is not installed, or does not start.
    pub version: Option<String>,
    /// How the caller is signed in. `None` if they are not.
    pub sign_in: Option<String>,
}

/// Examines every built-in agent, whether or not it is installed.
pub fn installed(env: &Environment) -> Vec<Installation> {
    let examine = |adapter: &&dyn AgentAdapter| Installation {
        facts: adapter.facts(),
        version: query(adapter.facts().name, &["--version"], env),
        sign_in: adapter.sign_in(env),
    };
    BUILT_IN.iter().map(examine).collect()
}

/// Runs an agent's program, and returns what it prints. `None` if it cannot be run, or fails.
pub(super) fn query(program: &str, args: &[&str], env: &Environment) -> Option<String> {
    let output =
        Process::new(program, env).log_arguments().args(args).output(QUERY_TIMEOUT).ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
