//! The programs that fleet runs.

use super::Finding;
use crate::agents::{self, SignIn};
use crate::config::Config;
use crate::error::{Code, Error, Result};
use crate::git;
use fleet_model::text::version_in;

/// The first with `merge-tree --write-tree`.
const OLDEST_GIT: [u32; 2] = [2, 38];

pub fn examine(config: &Config) -> Vec<Finding> {
    let kind = config.runner.resolve();
    let finding = |subject: &str, result: Result<String>| match result {
        Ok(detail) => Finding::ok(subject, detail),
        Err(error) => Finding::problem(subject, error),
    };
    let mut findings = vec![
        finding("git", git_version()),
        finding(&kind.to_string(), fleet_runners::connect(kind).version().map_err(Error::from)),
    ];
    findings
        .extend(agents::installed(&crate::system::callers_environment()).into_iter().map(agent));
    findings.extend(config.agents.iter().map(|(name, defined)| {
        match agents::ensure_installed(&defined.command[0]) {
            Ok(()) => Finding::ok(name, format!("runs {}", defined.command[0])),
            Err(error) => Finding::warning(
                name,
                error.message,
                format!("install it, or correct [agents.{name}]"),
            ),
        }
    }));
    findings
}

fn git_version() -> Result<String> {
    let version = git::version()?;
    if version_in(&version) >= OLDEST_GIT.to_vec() {
        return Ok(version);
    }
    let [major, minor] = OLDEST_GIT;
    Err(Error::new(Code::MissingProgram, format!("{version} is too old"))
        .hint(format!("install git {major}.{minor} or later")))
}

fn agent(found: agents::Installation) -> Finding {
    let agents::Installation { program, tested_with, package, .. } = found;
    let install = format!("npm install -g {package}");
    let Some(version) = found.version else {
        return Finding::warning(program, "not installed, or it does not start", install);
    };
    match found.sign_in {
        SignIn::Missing { remedy } => {
            Finding::warning(program, format!("{version}, not signed in"), remedy)
        }
        SignIn::Present(_) if version_in(&version) < version_in(tested_with) => Finding::warning(
            program,
            format!("{version} is older than {tested_with}, which fleet is tested with"),
            install,
        ),
        SignIn::Present(how) => {
            Finding::ok(program, format!("{version}, {how}; tested with {tested_with}"))
        }
    }
}
