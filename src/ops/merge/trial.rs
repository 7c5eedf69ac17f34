//! Makes one merge in a scratch worktree, and tests it. No branch moves.

use fleet_model::text::{one_line, plain};
use fleet_model::{Branch, Check, CheckResult, CommitId, MergeStage, Task};

use super::plan::MergePlan;
use crate::config::Generated;
use crate::error::Result;
use crate::git::{Checkout, Repo};
use crate::home;
use crate::ops::context::Context;
use crate::ops::review::{self, OnFailure, Shell};
use crate::ops::{recovery, worktree};

pub(super) struct Trial<'a> {
    pub cx: &'a Context,
    pub task: &'a Task,
    pub head: &'a CommitId,
    pub into: &'a Branch,
    pub tip: &'a CommitId,
    pub squash: bool,
    pub plan: MergePlan,
}

impl Trial<'_> {
    /// `Merged` means that the target has the work already, and passes the checks as it is.
    pub fn run(&self) -> Result<MergeStage> {
        let Self { cx, task, head, tip, .. } = *self;
        let is_there = self.plan.is_there;
        if is_there && (*head == task.job_start().base || self.plan.checks.is_empty()) {
            return Ok(MergeStage::Merged(tip.clone()));
        }
        let dir = home::merge_scratch(&task.spec.worktree, task.id);
        recovery::discard_scratch(cx, task)?;
        let start = if is_there { tip } else { &self.plan.stand_in };
        worktree::add_scratch(
            cx,
            &worktree::worktree_source(cx)?,
            &dir,
            start,
            &cx.ledger.task_dir(task).checks(),
        )?;
        let (scratch, shell) = (Checkout::new(&dir, cx.env()), review::shell_for(cx, task, &dir)?);
        let conflicts = if is_there { Vec::new() } else { self.merge_in(&scratch)? };
        if !conflicts.is_empty()
            && let Some(setback) = self.regenerate(&shell, conflicts.clone())?
        {
            return Ok(setback);
        }
        let commit = match is_there || (self.squash && !scratch.has_staged_changes()?) {
            true => tip.clone(),
            false => scratch.commit_merge(&self.message(), Some(task.name()))?,
        };
        if commit == *tip {
            cx.caller.say(format!(
                "{}: {} has its work already, so the checks run on that",
                task.name(),
                self.into
            ));
        }
        if !self.plan.checks.is_empty() && !task.spec.setup.is_empty() {
            // A generator has needed the set-up already.
            if conflicts.is_empty()
                && let Some(failure) = shell.set_up(&task.spec.setup)?
            {
                return Ok(self.failed(vec![failure]));
            }
            worktree::mend_shared_settings(cx, &task.spec.repo)?;
        }
        if !self.plan.checks.is_empty() {
            shell.restore(
                &commit,
                &scratch.uncommitted_files()?.changed.into_keys().collect::<Vec<_>>(),
            )?;
        }
        let checks =
            review::run_checks(cx, task, &dir, &self.plan.checks, &commit, OnFailure::RunAgain)?;
        Ok(match checks.iter().all(CheckResult::passed) {
            true if commit == *tip => MergeStage::Merged(commit),
            true => MergeStage::MergeTested(commit),
            false => self.failed(checks),
        })
    }

    /// Leaves the result staged on top of the tip, and returns the files in conflict.
    fn merge_in(&self, scratch: &Checkout) -> Result<Vec<String>> {
        let conflicts = scratch.merge(self.head, self.squash)?;
        if self.plan.stand_in != *self.tip {
            scratch.set_head(self.tip)?;
        }
        Ok(conflicts)
    }

    /// Has the project's commands write the files in conflict. Returns why the merge cannot go on.
    fn regenerate(&self, shell: &Shell, conflicts: Vec<String>) -> Result<Option<MergeStage>> {
        let (scratch, generated) =
            (Checkout::new(shell.dir, self.cx.env()), self.cx.config()?.generated);
        let conflicted = |files: Vec<String>| {
            let with = Repo::new(&self.task.spec.repo, self.cx.env())
                .tasks_merged_since(self.head, self.tip, &files)?;
            Ok(Some(MergeStage::Conflicted { with, files }))
        };
        let (mut generators, mut by_hand) = (Vec::new(), conflicts.clone());
        for generator in generated.iter().filter(|it| !it.files.is_empty()) {
            let own = scratch.conflicts(&generator.files)?;
            generators.extend((!own.is_empty()).then_some(generator));
            by_hand.retain(|file| !own.contains(file));
        }
        if !by_hand.is_empty() {
            return conflicted(conflicts);
        }
        conflicts.iter().try_for_each(|file| scratch.stale_copy_of_ours(file))?;
        if let Some(failure) = shell.set_up(&self.task.spec.setup)? {
            return Ok(Some(self.failed(vec![failure])));
        }
        for Generated { files, command } in generators {
            if !shell.run(&Check::at_root(command))?.passed() {
                return conflicted(conflicts);
            }
            scratch.stage(files)?;
        }
        // A file that its command did not write would hold only one side.
        if conflicts.iter().any(|file| scratch.is_stale(file))
            || !scratch.conflicts(&[])?.is_empty()
        {
            return conflicted(conflicts);
        }
        Ok(None)
    }

    fn failed(&self, checks: Vec<CheckResult>) -> MergeStage {
        MergeStage::MergeFailed {
            checks,
            with: self.plan.beside.iter().map(ToString::to_string).collect(),
        }
    }

    fn message(&self) -> String {
        let name = self.task.name();
        let claim =
            self.task.last_end().map(|end| one_line(&plain(&end.summary), 200)).unwrap_or_default();
        match self.squash {
            true => format!("{name}: {claim}"),
            false => format!("Merge {name} into {}\n\nIts worker said: {claim}", self.into),
        }
    }
}
