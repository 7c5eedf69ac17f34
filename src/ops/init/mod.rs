//! Proposes a repository's settings, and tries them in a scratch worktree.

use std::path::{Path, PathBuf};

use fleet_model::text::some_paths;
use fleet_model::{Check, CheckResult, CommitId};

use crate::config::{CONFIG_FILE, INCLUDE_FILE, Project};
use crate::error::{IoContext, Result};
use crate::git::Checkout;
use crate::ops::context::{Caller, Context, refuse_workers};
use crate::ops::review::Shell;
use crate::ops::{spawn, worktree};
use crate::project::{self, Proposal};
use crate::system::{files, processes};

/// No language in which fleet breaks files accepts this line.
const BROKEN_CODE: &str = ")]} fleet init broke this file on purpose\n";

/// A file that `init` would write.
pub struct ProposedFile {
    pub name: &'static str,
    pub path: PathBuf,
    pub text: String,
    /// What is there now.
    pub existing: Option<String>,
}

/// How a project's settings fared on its base commit.
#[derive(Default)]
pub struct SettingsTrial {
    pub failed_setup: Option<CheckResult>,
    pub checks: Vec<CheckResult>,
    /// Whether the checks fail once the code is broken. `None` if that could not be tried.
    pub notices_breakage: Option<bool>,
    pub warnings: Vec<String>,
}

impl ProposedFile {
    pub fn write(&self) -> Result<()> {
        std::fs::write(&self.path, &self.text).at("write", &self.path)
    }
}

pub fn propose(cx: &Context) -> Result<(Proposal, Vec<ProposedFile>)> {
    refuse_workers(&cx.caller, "change the repository's settings")?;
    let checkout = cx.users_checkout()?;
    let proposal = Proposal::for_checkout(&checkout.top, &checkout.ignored_files()?);
    let file = |(name, text): (&'static str, String)| {
        let path = checkout.top.join(name);
        let existing =
            files::is_present(&path).then(|| files::read_text(&path, 1 << 20).unwrap_or_default());
        ProposedFile { name, path, text, existing }
    };
    let texts = [(CONFIG_FILE, proposal.config())]
        .into_iter()
        .chain(proposal.include_list().map(|text| (INCLUDE_FILE, text)));
    let files = texts.map(file).collect();
    Ok((proposal, files))
}

/// Tries the settings as they would be with these files written. The user's checkout is not touched.
pub fn try_settings(cx: &Context, to_write: &[&ProposedFile]) -> Result<SettingsTrial> {
    let (repo, top) = (cx.repo_paths()?, &cx.users_checkout()?.top);
    let lock_path = cx.ledger.dir.init_lock(&repo);
    let _only_one = cx.caller.lock_with_notice(&lock_path, "waiting for another `fleet init`")?;
    let work = lock_path.with_extension("");
    processes::end_owned_by(&work);
    files::remove_tree(&work)?;
    files::make_dir(&work)?;
    for name in [CONFIG_FILE, INCLUDE_FILE] {
        match to_write.iter().find(|file| file.name == name) {
            Some(file) => files::replace(&work.join(name), &file.text)?,
            None if top.join(name).exists() => {
                files::copy(&files::real_path(&top.join(name)), &work.join(name))?
            }
            None => {}
        }
    }
    // Read in place, a file of the user's is named rightly in an error.
    let project = if to_write.iter().any(|file| file.name == CONFIG_FILE) {
        Project::read(&work)?
    } else {
        Project::read(top).and(Project::read(&work))?
    };
    let source = worktree::worktree_source_with(cx, project.include.clone())?;
    let config = project.apply(cx.users_config()?);
    let base = cx.callers_checkout()?.base(config.base.as_deref().unwrap_or("HEAD"))?.commit;
    let dir = worktree::worktrees_of(cx, &repo).join(".init");

    let mut env = cx.caller.portable_environment();
    env.extend([
        ("FLEET_TASK".into(), "init".into()),
        ("FLEET_SCRATCH".into(), work.join("scratch").into()),
    ]);
    env.extend(
        spawn::free_block(&cx.ledger.ports()?)?
            .map(|port| ("FLEET_PORT".into(), port.to_string().into())),
    );
    let (logs, scratch) = (work.join("logs"), work.join("scratch"));
    let shell = Shell {
        cx,
        label: "init".into(),
        dir: &dir,
        env,
        logs,
        scratch,
        timeout: config.check_timeout,
    };
    let tried = worktree::add_scratch(cx, &source, &dir, &base, &shell.logs)
        .and_then(|()| try_on_base(&cx.caller, &shell, &base, &config.setup, &config.checks));
    files::remove_tree(&shell.scratch)?;
    let mut found = worktree::discard_checkout(cx, &repo, &dir).and(tried)?;
    found.warnings.splice(..0, project::manifest_problems(top));
    Ok(found)
}

fn try_on_base(
    caller: &Caller,
    shell: &Shell,
    base: &CommitId,
    setup: &[String],
    checks: &[String],
) -> Result<SettingsTrial> {
    let (scratch, mut found) = (Checkout::new(shell.dir, &caller.env), SettingsTrial::default());
    let changed =
        || scratch.uncommitted_files().map(|dirt| dirt.changed.into_keys().collect::<Vec<_>>());
    if let Some(failure) = shell.set_up(setup)? {
        found.warnings.push(format!(
            "set-up fails on the base, so no task could start: {}",
            failure.describe()
        ));
        return Ok(SettingsTrial { failed_setup: Some(failure), ..found });
    }
    shell.restore(base, &changed()?)?;
    for check in checks {
        let result = shell.run(&Check::at_root(check))?;
        let rewrote = changed()?;
        if !result.passed() {
            found.warnings.push(format!(
                "a check fails on the base, so it would reject every task: {}",
                result.describe()
            ));
        } else if !rewrote.is_empty() {
            found.warnings.push(format!(
                "`{check}` rewrites {}, and fleet discards the result of a check that does so",
                some_paths(&rewrote)
            ));
        }
        shell.restore(base, &rewrote)?;
        found.checks.push(result);
    }
    if checks.is_empty() {
        found.warnings.push(format!(
            "there are no checks, so nothing would test a task's work; add some to {CONFIG_FILE}"
        ));
    } else if found.checks.iter().all(CheckResult::passed) {
        found.notices_breakage = fails_when_broken(caller, shell, checks)?;
        found.warnings.extend(match found.notices_breakage {
            Some(true) => None,
            Some(false) => Some("the checks still pass when the code is broken on purpose, so they do not test this worktree's code".into()),
            None => Some("fleet found no source file to break, so it cannot tell whether the checks can fail".into()),
        });
    }
    Ok(found)
}

/// `None` if there is no code to break.
fn fails_when_broken(caller: &Caller, shell: &Shell, checks: &[String]) -> Result<Option<bool>> {
    let is_file =
        |path: &Path| shell.dir.join(path).symlink_metadata().is_ok_and(|it| it.is_file());
    let mut sources = Checkout::new(shell.dir, &caller.env).tracked_files()?;
    sources.retain(|path| project::is_product_code(path) && is_file(path));
    if sources.is_empty() {
        return Ok(None);
    }
    caller.say(format!(
        "init: breaking {}, to see whether the checks notice",
        fleet_model::text::counted(sources.len(), "source file")
    ));
    for path in sources.iter().map(|path| shell.dir.join(path)) {
        std::fs::write(&path, BROKEN_CODE).at("write", &path)?;
    }
    for check in checks {
        if !shell.run(&Check::at_root(check))?.passed() {
            return Ok(Some(true));
        }
    }
    Ok(Some(false))
}
