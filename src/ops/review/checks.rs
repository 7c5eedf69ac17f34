//! Runs a task's checks in order, undoes their edits where that is safe, and detects flakes.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use fleet_model::{Check, CheckOutcome, CheckResult, CommitId, Event, Flake, Task};

use super::shell::{Shell, shell_for};
use crate::error::Result;
use crate::git::{Checkout, UncommittedFiles};
use crate::ops::context::Context;
use crate::ops::worktree::{self, Baseline};
use crate::system::files;

/// What to do about a check that fails.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnFailure {
    /// Report the failure.
    Report,
    /// Run the check once more. If it passes then, it is recorded as a flake.
    RunAgain,
}

/// Runs `checks` in the task's own worktree, which has `commit` checked out, and returns their results.
///
/// Each check must start with the tracked files as `commit` has them. But an edit here may be somebody's
/// work and cannot be undone, so the checks stop after the first check that leaves one.
pub(super) fn run_checks(
    cx: &Context,
    task: &Task,
    checks: &[Check],
    commit: &CommitId,
    on_failure: OnFailure,
) -> Result<Vec<CheckResult>> {
    let checker = Checker::new(task, commit, shell_for(cx, task, &task.spec.worktree)?);
    let mut results = Vec::new();
    for check in checks {
        let result = checker.run(check, on_failure)?;
        let has_left_edits = checker.may_hold_work && !result.rewrote.is_empty();
        results.push(result);
        if has_left_edits {
            break;
        }
    }
    worktree::restore_shared_settings(cx, &task.spec.repo)?;
    Ok(results)
}

/// What the checks of one commit share.
pub(super) struct Checker<'a> {
    cx: &'a Context,
    task: &'a Task,
    commit: &'a CommitId,
    shell: Shell<'a>,
    /// Whether an edit in the checkout could be somebody's work. This is false for a scratch
    /// worktree and for an advisor's worktree, which are both thrown away.
    may_hold_work: bool,
    /// The task's baseline, which is read only if a check edits a file.
    baseline: OnceCell<Baseline>,
}

impl<'a> Checker<'a> {
    /// A checker for the shell's checkout, which has `commit`.
    pub fn new(task: &'a Task, commit: &'a CommitId, shell: Shell<'a>) -> Self {
        let may_hold_work = shell.dir == task.spec.worktree && task.goal.is_none();
        Self { cx: shell.cx, task, commit, shell, may_hold_work, baseline: OnceCell::new() }
    }

    /// Runs a check, and again if `on_failure` says so. Records a flake if the check passes after
    /// it has failed on the same commit.
    pub fn run(&self, check: &Check, on_failure: OnFailure) -> Result<CheckResult> {
        let before = self.uncommitted_files()?;
        let (mut result, after) = self.run_once(check, &before)?;
        let mut has_failed = self.failed_last_time(check);
        // A check that fails and rewrites files, as a formatter does, has found a real fault.
        let may_be_flaky = !result.passed()
            && result.outcome != CheckOutcome::TimedOut
            && result.rewrote.is_empty();
        if on_failure == OnFailure::RunAgain && may_be_flaky {
            // The second run must not pass because of a file that the first run wrote, such as a
            // snapshot that was missing.
            self.remove(&after.created_since(&before), check)?;
            (result, _) = self.run_once(check, &before)?;
            has_failed = true;
        }
        if result.is_hidden {
            result.rewrote.clear();
        }
        if has_failed && result.passed() {
            self.record_flake(check)?;
        }
        Ok(result)
    }

    /// Records that the check has both failed and passed on the commit.
    pub fn record_flake(&self, check: &Check) -> Result<()> {
        let flake = Flake { command: check.label().into(), commit: self.commit.clone() };
        let events = |task: &Task| {
            let is_new = !task.verification.flakes.contains(&flake);
            Ok(Vec::from_iter(is_new.then(|| Event::Flaked(flake.clone()))))
        };
        self.cx.ledger.update(self.task.id, events).map(drop)
    }

    /// Runs a check, and undoes the edits that cannot be anybody's work. Returns the result, and
    /// the uncommitted files as the check left them.
    fn run_once(
        &self,
        check: &Check,
        before: &UncommittedFiles,
    ) -> Result<(CheckResult, UncommittedFiles)> {
        let mut result = self.shell.run(check)?;
        // If the check has broken the worktree, the next inspection reports that.
        let after = self.uncommitted_files().unwrap_or_default();
        result.rewrote = after.changed_since(before);
        let undone: Vec<_> =
            result.rewrote.iter().filter(|path| self.is_nobodys_work(path)).cloned().collect();
        self.shell.restore(self.commit, &undone)?;
        if self.may_hold_work {
            result.rewrote.retain(|path| !undone.contains(path));
        }
        Ok((result, after))
    }

    /// Whether the check failed when the same commit was last verified.
    fn failed_last_time(&self, check: &Check) -> bool {
        let Some(evidence) = self.task.evidence_at(Some(self.commit)) else { return false };
        evidence.checks.iter().any(|earlier| {
            earlier.command == check.label() && earlier.dir == check.dir && !earlier.passed()
        })
    }

    fn is_nobodys_work(&self, path: &Path) -> bool {
        if !self.may_hold_work {
            return true;
        }
        let baseline =
            self.baseline.get_or_init(|| Baseline::read(&self.cx.ledger.task_dir(self.task)));
        baseline.excuses(self.shell.dir, path)
    }

    /// Removes these files that `check` wrote. Unless the check is hidden, they go to the task's archive.
    fn remove(&self, paths: &[PathBuf], check: &Check) -> Result<()> {
        let keep_in = worktree::new_replaced_files_dir(&self.cx.ledger, self.task)?;
        for path in paths {
            let file = self.shell.dir.join(path);
            if check.hidden_as.is_none() {
                files::move_path(&file, &keep_in.join(path))?;
            }
            files::remove_tree(&file)?;
        }
        Ok(())
    }

    fn uncommitted_files(&self) -> Result<UncommittedFiles> {
        Checkout::new(self.shell.dir, self.cx.env()).uncommitted_files()
    }
}

/// Runs the task's set-up in its own worktree, as a host does. Returns the result of the command
/// that failed, or `None` if set-up succeeded.
pub(super) fn set_up_again(cx: &Context, task: &Task) -> Result<Option<CheckResult>> {
    worktree::forget_preparation(&task.spec)?;
    let before = worktree::before_setup(cx, task)?;
    let failure = shell_for(cx, task, &task.spec.worktree)?.set_up(&task.spec.setup)?;
    worktree::after_setup(cx, task, &before)?;
    Ok(failure)
}
