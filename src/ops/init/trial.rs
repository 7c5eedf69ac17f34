//! Tries a repository's settings in a scratch worktree, the way that a task would use them.
//!
//! The set-up and the checks run on the base commit, where they should pass. The code is then
//! broken on purpose, and the checks should fail. Checks that still pass do not test the worktree's
//! code: they may use an installed copy of the project, for example.

use std::fs;
use std::path::Path;

use fleet_model::text::{counted, some_paths};
use fleet_model::{Check, CheckResult, CommitId};
use fleet_process::Environment;

use super::ProposedFile;
use crate::config::{CONFIG_FILE, INCLUDE_FILE, Project};
use crate::error::{IoContext, Result};
use crate::git::Checkout;
use crate::ops::context::{Caller, Context, lock_repo};
use crate::ops::review::Shell;
use crate::ops::{spawn, worktree};
use crate::project;
use crate::system::{files, processes};

/// The text that replaces each source file. It is a syntax error in every language that
/// fleet breaks.
const BROKEN_CODE: &str = ")]} fleet init broke this file on purpose\n";

/// The result of trying a project's settings on its base commit.
#[derive(Default)]
pub struct SettingsTrial {
    /// The set-up command that failed, if any. No check runs after such a failure.
    pub failed_setup: Option<CheckResult>,
    pub checks: Vec<CheckResult>,
    /// Whether the checks fail once the code is broken. `None` if that could not be tried.
    pub notices_breakage: Option<bool>,
    pub warnings: Vec<String>,
}

/// Tries the settings as they would be with these files written. The user's checkout is
/// not touched.
pub fn try_settings(cx: &Context, to_write: &[&ProposedFile]) -> Result<SettingsTrial> {
    let repo = cx.repo_paths()?;
    let top = &cx.users_checkout()?.top;
    let lock_path = cx.ledger.dir.init_lock(&repo);
    let _lock = cx.caller.lock_with_notice(&lock_path, "waiting for another `fleet init`")?;
    // This folder holds the trial's settings and logs. An earlier trial may have left things in it.
    let state_dir = lock_path.with_extension("");
    processes::end_owned_by(&state_dir);
    files::remove_tree(&state_dir)?;
    files::make_dir(&state_dir)?;

    let project = stage_settings(top, &state_dir, to_write)?;
    let source = worktree::worktree_source_with(cx, project.clone())?;
    let config = project.apply(cx.users_config()?);
    let base = cx.callers_checkout()?.base(config.base.as_deref().unwrap_or("HEAD"))?.commit;
    let dir = worktree::worktrees_dir(cx, &repo).join(".init");
    let scratch = state_dir.join("scratch");
    let shell = Shell {
        cx,
        label: "init".into(),
        dir: &dir,
        env: task_environment(cx, &scratch)?,
        logs: state_dir.join("logs"),
        owner: state_dir.join("logs"),
        scratch,
        timeout: config.check_timeout,
    };

    worktree::discard_worktree(cx, &repo, &dir)?;
    let tried = lock_repo(&cx.ledger, &repo)
        .and_then(|lock| worktree::add_detached(cx, &source, &dir, &base, &shell.logs, &lock))
        .and_then(|()| source.fill(&dir, &base, &shell.logs))
        .and_then(|_| {
            try_on_base(&cx.caller, &shell, &base, &config.setup_commands(), &config.checks)
        });
    files::remove_tree(&shell.scratch)?;
    worktree::discard_worktree(cx, &repo, &dir)?;
    let mut trial = tried?;
    trial.warnings.splice(..0, project::manifest_problems(top));
    trial.warnings.extend(project::missing_inputs(top, &config.setup));
    Ok(trial)
}

/// Fills `dir` with the settings files as they would be in the checkout at `top`, and reads them.
fn stage_settings(top: &Path, dir: &Path, to_write: &[&ProposedFile]) -> Result<Project> {
    let proposed = |name: &str| to_write.iter().find(|file| file.name == name);
    for name in [CONFIG_FILE, INCLUDE_FILE] {
        if let Some(file) = proposed(name) {
            files::replace(&dir.join(name), &file.text)?;
        } else if top.join(name).exists() {
            files::copy(&files::real_path(&top.join(name)), &dir.join(name))?;
        }
    }
    if proposed(CONFIG_FILE).is_none() {
        // Read the user's own file first, so that an error names that file and not the copy.
        Project::read(top)?;
    }
    Project::read(dir)
}

/// Returns an environment with the variables that a task's set-up and checks can rely on.
fn task_environment(cx: &Context, scratch: &Path) -> Result<Environment> {
    let mut env = cx.caller.portable_environment();
    env.insert("FLEET_TASK".into(), "init".into());
    env.insert("FLEET_SCRATCH".into(), scratch.into());
    if let Some(port) = spawn::free_port_block(&cx.ledger.ports()?)? {
        env.insert("FLEET_PORT".into(), port.to_string().into());
    }
    Ok(env)
}

/// Runs the set-up and the checks in the shell's worktree, and warns of whatever would
/// trouble a task.
fn try_on_base(
    caller: &Caller,
    shell: &Shell,
    base: &CommitId,
    setup: &[String],
    checks: &[String],
) -> Result<SettingsTrial> {
    let checkout = Checkout::new(shell.dir, &caller.env);
    let changed_files =
        || checkout.uncommitted_files().map(|files| files.changed.into_keys().collect::<Vec<_>>());
    let mut trial = SettingsTrial::default();
    if let Some(failure) = shell.set_up(setup)? {
        trial.warnings.push(format!(
            "set-up fails on the base, so no task could start: {}",
            failure.describe()
        ));
        return Ok(SettingsTrial { failed_setup: Some(failure), ..trial });
    }
    shell.restore(base, &changed_files()?)?;

    for check in checks {
        let result = shell.run(&Check::at_root(check))?;
        let rewritten = changed_files()?;
        if !result.passed() {
            trial.warnings.push(format!(
                "a check fails on the base, so it would reject every task: {}",
                result.describe()
            ));
        } else if !rewritten.is_empty() {
            trial.warnings.push(format!(
                "`{check}` rewrites {}, and fleet discards the result of a check that does so",
                some_paths(&rewritten)
            ));
        }
        shell.restore(base, &rewritten)?;
        trial.checks.push(result);
    }

    if checks.is_empty() {
        trial.warnings.push(format!(
            "there are no checks, so nothing would test a task's work; add some to {CONFIG_FILE}"
        ));
    } else if trial.checks.iter().all(CheckResult::passed) {
        trial.notices_breakage = fails_when_broken(caller, shell, checks)?;
        let warning = match trial.notices_breakage {
            Some(true) => return Ok(trial),
            Some(false) => {
                "the checks still pass when the code is broken on purpose, \
                 so they do not test this worktree's code"
            }
            None => {
                "fleet found no source file to break, so it cannot tell whether the checks can fail"
            }
        };
        trial.warnings.push(warning.into());
    }
    Ok(trial)
}

/// Breaks every source file in the shell's worktree, and returns whether a check then fails.
/// Returns `None` if there is no source file to break.
fn fails_when_broken(caller: &Caller, shell: &Shell, checks: &[String]) -> Result<Option<bool>> {
    // Writing to a symbolic link could damage a file outside the worktree.
    let is_regular_file = |path: &Path| {
        shell.dir.join(path).symlink_metadata().is_ok_and(|metadata| metadata.is_file())
    };
    let mut sources = Checkout::new(shell.dir, &caller.env).tracked_files()?;
    sources.retain(|path| project::is_product_code(path) && is_regular_file(path));
    if sources.is_empty() {
        return Ok(None);
    }
    let count = counted(sources.len(), "source file");
    caller.say(format!("init: breaking {count}, to see whether the checks notice"));
    for path in sources.iter().map(|path| shell.dir.join(path)) {
        fs::write(&path, BROKEN_CODE).at("write", &path)?;
    }
    for check in checks {
        if !shell.run(&Check::at_root(check))?.passed() {
            return Ok(Some(true));
        }
    }
    Ok(Some(false))
}
