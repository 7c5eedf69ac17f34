//! Checks the programs that fleet runs: git, the runner and the agents.

use fleet_model::text::version_in;
use fleet_process::Environment;

use super::Finding;
use crate::agents::{self, Installation};
use crate::config::Config;
use crate::error::{Code, Error, Result};
use crate::git;
use crate::home::StateDir;
use crate::ops::accounts::releases::{self, ProbeOutcome};
use crate::ops::context::Caller;

/// The oldest git that fleet can use. It is the first with `merge-tree --write-tree`.
const OLDEST_GIT: [u32; 2] = [2, 38];

/// Returns a finding for each program. A missing git or runner is a problem. A missing agent is
/// only a warning, since the user may work with another agent.
pub fn examine(caller: &Caller, state: &StateDir, config: &Config) -> Vec<Finding> {
    let runner = config.runner.resolve(&caller.env);
    let finding = |subject: &str, result: Result<String>| match result {
        Ok(detail) => Finding::ok(subject, detail),
        Err(error) => Finding::problem(caller, subject, error),
    };
    let mut findings = vec![
        finding("git", git_version(&caller.env)),
        finding(
            &runner.to_string(),
            fleet_runners::connect(runner, &caller.env).version().map_err(Error::from),
        ),
    ];
    let installed = agents::installed(&caller.env).into_iter();
    findings.extend(installed.map(|agent| built_in_agent_finding(state, agent)));
    findings.extend(config.agents.iter().map(|(name, defined)| {
        match agents::ensure_installed(&defined.argv()[0], &caller.env) {
            Ok(()) => Finding::ok(name, format!("runs {}", defined.argv()[0])),
            Err(error) => Finding::warning(
                name,
                error.message,
                format!("install it, or correct [agents.{name}]"),
            ),
        }
    }));
    findings
}

/// Returns git's version, or an error if git is missing or too old.
fn git_version(env: &Environment) -> Result<String> {
    let version = git::version(env)?;
    if version_in(&version) >= OLDEST_GIT.to_vec() {
        return Ok(version);
    }
    let [major, minor] = OLDEST_GIT;
    Err(Error::new(Code::MissingProgram, format!("{version} is too old"))
        .hint(format!("install git {major}.{minor} or later")))
}

/// Checks that an agent is installed and signed in, and says what is known of its release.
fn built_in_agent_finding(state: &StateDir, installation: Installation) -> Finding {
    let Installation { facts, version, release, sign_in } = installation;
    let (name, tested_with) = (facts.name, facts.tested_with);
    let Some(version) = version else {
        return Finding::warning(
            name,
            "not installed, or it does not start",
            facts.install_command,
        );
    };
    if let Some(refusal) = release.as_ref().and_then(|release| releases::refusal(state, release)) {
        return Finding::warning(name, refusal.message, refusal.hint.unwrap_or_default());
    }
    let Some(sign_in) = sign_in else {
        return Finding::warning(name, format!("{version}, not signed in"), facts.sign_in_command);
    };
    match release.and_then(|release| releases::probe_outcome(state, &release)) {
        Some(ProbeOutcome::Works) => {
            Finding::ok(name, format!("{version}, {sign_in}; it passed `fleet doctor --probe`"))
        }
        Some(
            ProbeOutcome::Fails(why) | ProbeOutcome::DoesNotStart(why) | ProbeOutcome::Refused(why),
        ) => {
            let detail = format!("{version} failed `fleet doctor --probe` at {why}");
            Finding::warning(name, detail, facts.way_to_tested_release())
        }
        None if version_in(&version) < version_in(tested_with) => Finding::warning(
            name,
            format!("{version} is older than {tested_with}, which fleet is tested with"),
            format!("{}, or see what works with `fleet doctor --probe`", facts.install_command),
        ),
        None => Finding::ok(name, format!("{version}, {sign_in}; tested with {tested_with}")),
    }
}
