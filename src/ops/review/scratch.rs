//! A scratch worktree: the checkout in which a merge is made, and in which checks see nothing of the
//! worker's. It keeps its build folders from one use to the next.

use std::cell::Cell;
use std::path::PathBuf;

use fleet_model::{Check, CheckResult, CommitId, Task};

use super::checks::{Checker, OnFailure};
use super::history::History;
use super::shell::{Shell, shell_for};
use crate::error::Result;
use crate::git::{Checkout, CheckoutSettings};
use crate::home::SpareDir;
use crate::ops::context::{Context, lock_repo};
use crate::ops::recovery;
use crate::ops::worktree::{self, Builds, Refresh, WorktreeSource};
use crate::system::files;

/// Whether a scratch worktree may start with what an earlier use has left.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reuse {
    Allowed,
    /// The worktree is fresh. This confirms a failure, which old build output might have caused.
    Forbidden,
}

/// A check, and the task whose variables and time limit it runs with.
#[derive(Clone)]
pub struct TaskCheck<'a> {
    pub task: &'a Task,
    pub check: Check,
}

impl<'a> TaskCheck<'a> {
    pub fn all(task: &'a Task, checks: &[Check]) -> Vec<Self> {
        checks.iter().map(|check| Self { task, check: check.clone() }).collect()
    }
}

/// How the checks in a scratch worktree are run.
#[derive(Clone, Copy)]
pub struct Method {
    pub on_failure: OnFailure,
    /// Whether the first failure ends the run.
    pub stops_early: bool,
    /// Whether a check that has passed on the same files may be skipped.
    pub trusts_history: bool,
}

impl Method {
    /// The method that runs every check that has not passed on the same files.
    pub fn new(on_failure: OnFailure) -> Self {
        Self { on_failure, stops_early: false, trusts_history: true }
    }

    /// The method for a verification of `head`. Verifying a commit again runs everything, since the reason
    /// to do so is usually a change that fleet cannot see, such as to a hidden check's script.
    pub fn to_verify(task: &Task, head: &CommitId, on_failure: OnFailure) -> Self {
        Self { trusts_history: task.evidence_at(Some(head)).is_none(), ..Self::new(on_failure) }
    }

    /// The same method, without a second run of a check that fails.
    pub fn once(self) -> Self {
        Self { on_failure: OnFailure::Report, ..self }
    }
}

/// How a run in a scratch worktree ended.
pub enum CleanRun {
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

    pub fn has_passed(&self) -> bool {
        matches!(self, Self::Ran(results) if results.iter().all(CheckResult::passed))
    }
}

pub struct Scratch<'a> {
    cx: &'a Context,
    /// The task that has claimed the worktree, and whose set-up runs in it.
    task: &'a Task,
    source: WorktreeSource,
    dir: PathBuf,
    /// The path that marks every process in the worktree.
    owner: PathBuf,
    /// What is needed to finish the checkout. `None` once that and the set-up have been done.
    settings: Cell<Option<CheckoutSettings>>,
    /// Whether the worktree has files from an earlier use.
    pub is_reused: bool,
    has_run_hidden_check: Cell<bool>,
}

impl<'a> Scratch<'a> {
    /// Calls `act` with a scratch worktree that has the tracked files of `start`, and then removes the
    /// worktree. The caller holds the task's verify lock.
    pub fn with<T>(
        cx: &'a Context,
        task: &'a Task,
        start: &CommitId,
        reuse: Reuse,
        act: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        recovery::discard_scratch(cx, task)?;
        let result = Self::open(cx, task, start, reuse).and_then(|scratch| {
            let result = act(&scratch)?;
            // A hidden check may leave files that a later check would print.
            if !scratch.has_run_hidden_check.get() {
                worktree::park(cx, &task.spec.repo, &scratch.dir)?;
                files::remove_tree(&worktree::scratch_link(cx, task))?;
            }
            Ok(result)
        });
        recovery::discard_scratch(cx, task)?;
        result
    }

    fn open(cx: &'a Context, task: &'a Task, start: &CommitId, reuse: Reuse) -> Result<Self> {
        let source = worktree::worktree_source(cx)?;
        let owner = cx.ledger.task_dir(task).checks();
        let mut lock = lock_repo(&cx.ledger, &task.spec.repo)?;
        let dir = worktree::claim_scratch(cx, task, &lock)?;
        if reuse == Reuse::Forbidden {
            // Deleting a build folder is slow, and the claim is enough to protect it.
            drop(lock);
            files::remove_tree(&SpareDir::of(&dir).0)?;
            lock = lock_repo(&cx.ledger, &task.spec.repo)?;
        }
        worktree::add_detached(cx, &source, &dir, start, &owner, &lock)?;
        let is_reused = worktree::unpark(&dir)?;
        drop(lock);
        worktree::clear_store(&dir)?;
        let scratch = Self {
            cx,
            task,
            source,
            dir,
            owner,
            settings: Cell::new(None),
            is_reused,
            has_run_hidden_check: Cell::new(false),
        };
        scratch.settings.set(Some(scratch.refresh().write_files(start)?));
        Ok(scratch)
    }

    fn refresh(&self) -> Refresh<'_> {
        let Self { source, dir, owner, task, .. } = self;
        Refresh { source, worktree: dir, setup: &task.spec.setup, builds: Builds::Keep, owner }
    }

    pub fn checkout(&self) -> Checkout<'_> {
        Checkout::new(&self.dir, self.cx.env())
    }

    /// A shell that runs commands here for `task`.
    pub fn shell(&self, task: &Task) -> Result<Shell<'_>> {
        let shell = shell_for(self.cx, task, &self.dir)?;
        Ok(Shell { owner: self.owner.clone(), scratch: SpareDir::of(&self.dir).0, ..shell })
    }

    /// Removes the files of the last use, and runs the set-up, unless that has been done. HEAD is at
    /// `commit`. Returns the result of a command that failed.
    pub fn set_up(&self, commit: &CommitId) -> Result<Option<CheckResult>> {
        let Some(settings) = self.settings.take() else { return Ok(None) };
        self.refresh().finish(commit, settings)?;
        self.shell(self.task)?.set_up(&self.task.spec.setup)
    }

    /// Sets the worktree up, and runs `checks` on `commit`, which is checked out. The results have the
    /// order in which the checks ran.
    pub fn test(
        &self,
        commit: &CommitId,
        checks: &[TaskCheck],
        method: Method,
    ) -> Result<CleanRun> {
        let history = History::of(self.cx, self.task, &self.source, commit)?;
        // A hidden check may leave files that a later check would print, so hidden checks run last.
        let mut due: Vec<_> = checks.iter().collect();
        due.sort_by_key(|it| it.check.hidden_as.is_some());
        // A check may build what a later one tests, so only the last ones can be skipped.
        let mut skipped = Vec::new();
        while method.trusts_history
            && let Some(TaskCheck { task, check }) = due.last()
            && let Some(result) = history.find(task, check).filter(CheckResult::passed)
        {
            self.cx.caller.say(format!(
                "{}: {} has passed on the same files",
                task.name(),
                check.label()
            ));
            skipped.insert(0, result);
            due.pop();
        }
        if due.is_empty() && !checks.is_empty() {
            return Ok(CleanRun::Ran(skipped));
        }
        if let Some(failure) = self.set_up(commit)? {
            return Ok(CleanRun::SetupFailed(failure));
        }
        self.undo_side_effects_of_setup(commit)?;
        let mut results = self.run(commit, &due, method, &history)?;
        results.extend(skipped);
        worktree::restore_shared_settings(self.cx, &self.task.spec.repo)?;
        history.prune()?;
        Ok(CleanRun::Ran(results))
    }

    fn run(
        &self,
        commit: &CommitId,
        checks: &[&TaskCheck],
        method: Method,
        history: &History,
    ) -> Result<Vec<CheckResult>> {
        let mut results = Vec::new();
        for TaskCheck { task, check } in checks {
            self.has_run_hidden_check.update(|has_run| has_run || check.hidden_as.is_some());
            let checker = Checker::new(task, commit, self.shell(task)?);
            let result = checker.run(check, method.on_failure)?;
            if result.passed() && history.find(task, check).is_some_and(|it| !it.passed()) {
                checker.record_flake(check)?;
            }
            history.add(task, check, &result)?;
            let is_over = method.stops_early && !result.passed();
            results.push(result);
            if is_over {
                break;
            }
        }
        Ok(results)
    }

    /// Restores the shared git settings, and the files of `commit`. The checks have to see those files,
    /// whatever the set-up or a hook has rewritten.
    fn undo_side_effects_of_setup(&self, commit: &CommitId) -> Result<()> {
        if !self.task.spec.setup.is_empty() {
            worktree::restore_shared_settings(self.cx, &self.task.spec.repo)?;
        }
        let changed: Vec<_> = self.checkout().uncommitted_files()?.changed.into_keys().collect();
        self.shell(self.task)?.restore(commit, &changed)
    }
}
