//! Asks each built-in agent for its version and its sign-in. No model is called.

use fleet_process::{Environment, Process};

use super::adapter::{AgentFacts, built_in, built_in_names};
use super::{QUERY_TIMEOUT, Release};

/// How a built-in agent is set up on this machine.
pub struct Installation {
    pub facts: &'static AgentFacts,
    /// `None` if the agent is not installed, or does not start.
    pub version: Option<String>,
    pub release: Option<Release>,
    /// How the caller is signed in. `None` if they are not.
    pub sign_in: Option<String>,
}

/// Examines Claude Code and Codex whether or not they are installed, and the other built-in agents if they are.
pub fn installed(env: &Environment) -> Vec<Installation> {
    let examine = |name| {
        let adapter = built_in(name)?;
        let mut version = query(name, &["--version"], env);
        let release = version.as_ref().and_then(|printed| Release::parse(name, printed));
        if adapter.described().is_some() {
            // Other programs have the same names.
            version = Some(release.as_ref()?.version.clone());
        }
        Some(Installation {
            facts: adapter.facts(),
            version,
            release,
            sign_in: adapter.sign_in(env),
        })
    };
    built_in_names().into_iter().filter_map(examine).collect()
}

/// Runs an agent's program, and returns what it prints. `None` if it cannot be run, or fails.
pub(super) fn query(program: &str, args: &[&str], env: &Environment) -> Option<String> {
    let output =
        Process::new(program, env).log_arguments().args(args).output(QUERY_TIMEOUT).ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
