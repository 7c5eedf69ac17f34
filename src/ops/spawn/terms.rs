//! Validates the parts of a task request: its name, folder, checks, scope and remote.

use std::path::{Component, PathBuf};

use fleet_model::{Acceptance, Safeguards, TaskName, TaskRequest, add_new};

use crate::config::Config;
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::test_files::Conventions;

/// Parses a task's name, with an error that says which names are allowed.
pub fn parse_name(name: &str) -> Result<TaskName> {
    name.parse().map_err(|why| {
        Error::new(Code::InvalidName, format!("{name:?} cannot name a task: {why}"))
            .hint("use 1 to 64 letters, digits, '.', '_' or '-'")
    })
}

/// The folder that the worker runs in, as a path from the repository's root. `None` for the root
/// itself. Fails if the path is absolute or contains `..`.
pub(super) fn folder_of(request: &TaskRequest) -> Result<Option<PathBuf>> {
    let Some(dir) = &request.dir else { return Ok(None) };
    let parts = dir.components().filter(|part| *part != Component::CurDir);
    if !parts.clone().all(|part| matches!(part, Component::Normal(_))) {
        return Err(Error::new(
            Code::BadInput,
            format!("the folder {} is not inside the repository", dir.display()),
        )
        .hint("write it from the repository's root, as in packages/api"));
    }
    Ok(Some(parts.collect::<PathBuf>()).filter(|dir| !dir.as_os_str().is_empty()))
}

/// What the task's work must satisfy, from the request and the configuration together.
pub fn acceptance(request: &TaskRequest, config: &Config) -> Result<Acceptance> {
    let Safeguards { strict, protect, hidden_checks, prove } = &request.safeguards;
    let is_unattended = request.choices.unattended.unwrap_or(config.unattended);
    let mut protected = config.protect.clone();
    add_new(&mut protected, protect.iter().cloned());
    let acceptance = Acceptance {
        needs_commit: !request.no_commit,
        scope: request.scope.clone(),
        checks: request.checks.clone(),
        configured_checks: Some(config.checks.clone()),
        check_timeout: config.check_timeout,
        is_strict: request.attempt_of.is_some() || strict.unwrap_or(config.strict || is_unattended),
        protected,
        hidden_checks: hidden_checks.clone(),
        needs_proof: *prove,
        test_files: config.test_files.clone(),
    };
    ensure_usable(&acceptance)?;
    Ok(acceptance)
}

/// Refuses an empty check, a pattern that no file could match, and a proof with no check to give it.
pub fn ensure_usable(acceptance: &Acceptance) -> Result<()> {
    let visible = || acceptance.configured().iter().chain(&acceptance.checks);
    Conventions::ensure_valid(&acceptance.test_files)?;
    if acceptance.needs_proof && visible().next().is_none() {
        return Err(Error::new(Code::BadInput, "--prove needs a check that runs the task's tests")
            .hint("add one with --check, or in .fleet.toml"));
    }
    if visible().chain(&acceptance.hidden_checks).any(|check| check.trim().is_empty()) {
        return Err(Error::new(Code::BadInput, "a check is empty, so it could never fail")
            .hint("give it a command, or leave it out"));
    }
    let leaves_repo = |glob: &&String| {
        glob.is_empty() || glob.starts_with('/') || glob.split('/').any(|part| part == "..")
    };
    for (what, globs) in [("scope", &acceptance.scope), ("protected path", &acceptance.protected)] {
        if let Some(glob) = globs.iter().find(leaves_repo) {
            let problem = format!("the {what} {glob:?} is not inside the repository");
            return Err(Error::new(Code::BadInput, problem)
                .hint("write it from the repository's root, as in 'src/**'"));
        }
    }
    Ok(())
}

/// The remote to use: the `remote` setting, or else the repository's default. `need` says why a
/// remote is needed, and starts the error message "…, but this repository has no remote".
pub fn choose_remote(repo: &Repo, config: &Config, need: &str) -> Result<String> {
    let remotes = repo.remotes()?;
    let wanted = match &config.remote {
        Some(named) => Some(named.clone()),
        None => repo.default_remote()?,
    };
    let problem = match wanted {
        Some(remote) if remotes.contains(&remote) => return Ok(remote),
        Some(remote) => format!("this repository has no remote named {remote:?}"),
        None if remotes.is_empty() => "this repository has no remote".into(),
        None => format!("it is unclear which remote is meant: {}", remotes.join(", ")),
    };
    Err(Error::new(Code::BadInput, format!("{need}, but {problem}"))
        .hint("add one with `git remote add`, or name one with `remote` in config.toml"))
}
