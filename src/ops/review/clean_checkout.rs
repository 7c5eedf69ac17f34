//! Runs checks on a commit in a scratch worktree, which has nothing of the worker's in it.

use std::path::Path;

use fleet_model::{Check, CheckResult, CommitId, Task};

use super::checks::{OnFailure, run_checks};
use super::shell::{Shell, shell_for};
use crate::error::Result;
use crate::git::Checkout;
use crate::home;
use crate::ops::context::Context;
use crate::ops::{recovery, worktree};

/// How a run in a clean checkout ended.
pub(super) enum CleanRun {
    /// This set-up command failed, so no check ran.
    SetupFailed(CheckResult),
    Ran(Vec<CheckResult>),
}

impl CleanRun {
    /// The checks' results, or the failure of the set-up as the only result.
    pub fn into_results(self) -> Vec<CheckResult> {
        match self {
            Self::SetupFailed(failure) => vec![failure],
            Self::Ran(results) => results,
        }
    }
}

/// Checks `commit` out, sets it up, runs `checks` and removes the checkout. The caller holds the
/// task's verify lock.
pub(super) fn check_in_clean_checkout(
    cx: &Context,
    task: &Task,
    commit: &CommitId,
    checks: &[Check],
    on_failure: OnFailure,
) -> Result<CleanRun> {
    let dir = home::scratch_checkout(&task.spec.worktree, task.id);
    let run = || {
        add_scratch_checkout(cx, task, &dir, commit)?;
        let shell = shell_for(cx, task, &dir)?;
        if let Some(failure) = shell.set_up(&task.spec.setup)? {
            return Ok(CleanRun::SetupFailed(failure));
        }
        undo_side_effects_of_setup(task, &shell, commit)?;
        run_checks(cx, task, &dir, checks, commit, on_failure).map(CleanRun::Ran)
    };
    let result = run();
    recovery::discard_scratch(cx, task)?;
    result
}

/// Makes the task's scratch worktree at `dir`, in place of any that was left there.
pub fn add_scratch_checkout(
    cx: &Context,
    task: &Task,
    dir: &Path,
    commit: &CommitId,
) -> Result<()> {
    recovery::discard_scratch(cx, task)?;
    let source = worktree::worktree_source(cx)?;
    worktree::add_scratch(cx, &source, dir, commit, &cx.ledger.task_dir(task).checks())
}

/// Restores the shared git settings, and the files of `commit` in a scratch worktree. The checks have
/// to see those files, whatever the set-up has rewritten.
pub fn undo_side_effects_of_setup(task: &Task, shell: &Shell, commit: &CommitId) -> Result<()> {
    if !task.spec.setup.is_empty() {
        worktree::restore_shared_settings(shell.cx, &task.spec.repo)?;
    }
    let changed = Checkout::new(shell.dir, shell.cx.env()).uncommitted_files()?.changed;
    shell.restore(commit, &changed.into_keys().collect::<Vec<_>>())
}
