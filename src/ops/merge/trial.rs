//! Makes one merge in a scratch worktree, and runs the checks on the result. No branch moves.

use fleet_model::{Branch, Check, CheckResult, CommitId, MergeMethod, MergeStage, Task};

use super::message::{self, Message};
use super::plan::{MergePlan, commits_to_bring};
use crate::config::Generated;
use crate::error::Result;
use crate::git::{Checkout, Replay, Repo};
use crate::home;
use crate::ops::context::Context;
use crate::ops::review::{self, OnFailure, Shell};

/// A trial merge of the task's commit `head` onto `tip`, the present commit of the branch `into`.
pub(super) struct Trial<'a> {
    pub cx: &'a Context,
    pub task: &'a Task,
    pub head: &'a CommitId,
    pub into: &'a Branch,
    pub tip: &'a CommitId,
    pub method: MergeMethod,
    pub message: &'a Message<'a>,
    pub plan: MergePlan,
}

impl Trial<'_> {
    /// Makes and tests the merge. The caller removes the scratch worktree. The result is one of:
    ///
    /// - `MergeTested`, with a commit that passed the checks, to which the target can move;
    /// - `Merged`, if the target has the work already and passes the checks as it is;
    /// - `Conflicted` or `MergeFailed`.
    pub fn run(&self) -> Result<MergeStage> {
        let Self { cx, task, head, tip, .. } = *self;
        let is_in_target = self.plan.is_in_target;
        if is_in_target && (*head == task.job_start().base || self.plan.checks.is_empty()) {
            return Ok(MergeStage::Merged(tip.clone()));
        }
        let dir = home::scratch_checkout(&task.spec.worktree, task.id);
        let start = if is_in_target { tip } else { &self.plan.stand_in };
        review::add_scratch_checkout(cx, task, &dir, start)?;
        let scratch = Checkout::new(&dir, cx.env());
        let shell = review::shell_for(cx, task, &dir)?;

        let conflicts = if is_in_target { Vec::new() } else { self.merge_in(&scratch)? };
        if !conflicts.is_empty()
            && let Some(failure) = self.regenerate(&shell, conflicts.clone())?
        {
            return Ok(failure);
        }
        let commit = self.commit(&scratch)?;

        if !self.plan.checks.is_empty() {
            // If there were conflicts, `regenerate` has run the set-up already.
            if conflicts.is_empty()
                && let Some(failure) = shell.set_up(&task.spec.setup)?
            {
                return Ok(self.failed(vec![failure]));
            }
            review::undo_side_effects_of_setup(task, &shell, &commit)?;
        }
        let checks =
            review::run_checks(cx, task, &dir, &self.plan.checks, &commit, OnFailure::RunAgain)?;
        if !checks.iter().all(CheckResult::passed) {
            return Ok(self.failed(checks));
        }
        Ok(if commit == *tip {
            MergeStage::Merged(commit)
        } else {
            MergeStage::MergeTested(commit)
        })
    }

    /// Commits the staged merge. Returns the tip itself if the merge has nothing to add.
    fn commit(&self, scratch: &Checkout) -> Result<CommitId> {
        let (name, into) = (self.task.name(), self.into);
        let commit =
            if self.plan.is_in_target || (self.is_linear() && !scratch.has_staged_changes()?) {
                self.tip.clone()
            } else {
                self.commit_by_method(scratch)?
            };
        if commit == *self.tip {
            let note = format!("{name}: {into} has its work already, so the checks run on that");
            self.cx.caller.say(note);
        }
        Ok(commit)
    }

    /// Whether the result has no merge commit.
    fn is_linear(&self) -> bool {
        self.method != MergeMethod::MergeCommit
    }

    /// Makes the commit or commits for what is staged, and leaves HEAD at the last of them.
    fn commit_by_method(&self, scratch: &Checkout) -> Result<CommitId> {
        let Self { cx, task, head, tip, .. } = *self;
        let commit = |default| scratch.commit_merge(&self.message.complete(cx, task, default)?);
        if !self.is_linear() {
            return commit(message::for_merge_commit(task, self.into));
        }
        let repo = Repo::new(&task.spec.repo, cx.env());
        let originals = commits_to_bring(&repo, task, [head, tip, &self.plan.stand_in])?;
        let squashed = commit(message::for_squash(task, &repo.messages(&originals)?))?;
        if self.method == MergeMethod::Squash {
            return Ok(squashed);
        }
        // The last copy has the same files as the squash, so only HEAD has to move.
        let trailer = Some(task.name());
        let replay = Replay { originals: &originals, onto: tip, result: &squashed, trailer };
        let last = repo.replay(&replay, scratch)?;
        scratch.set_head(&last)?;
        Ok(last)
    }

    /// Merges the task's commit with the stand-in, and leaves the result staged on top of the real
    /// tip. Returns the files in conflict.
    fn merge_in(&self, scratch: &Checkout) -> Result<Vec<String>> {
        let conflicts = scratch.merge(self.head, self.is_linear())?;
        if self.plan.stand_in != *self.tip {
            scratch.set_head(self.tip)?;
        }
        Ok(conflicts)
    }

    /// Resolves conflicts in generated files, such as lock files, by running the commands that the
    /// `generated` setting gives for them. Returns `None` if that resolved every conflict, and
    /// otherwise the stage at which the merge ends.
    fn regenerate(&self, shell: &Shell, conflicts: Vec<String>) -> Result<Option<MergeStage>> {
        let scratch = Checkout::new(shell.dir, self.cx.env());
        let generated = self.cx.config()?.generated;
        let conflicted = |files: Vec<String>| {
            let with = Repo::new(&self.task.spec.repo, self.cx.env())
                .tasks_merged_since(self.head, self.tip, &files)?;
            Ok(Some(MergeStage::Conflicted { with, files }))
        };
        let (mut generators, mut not_generated) = (Vec::new(), conflicts.clone());
        for generator in generated.iter().filter(|it| !it.files.is_empty()) {
            let covered = scratch.conflicts(&generator.files)?;
            if !covered.is_empty() {
                generators.push(generator);
            }
            not_generated.retain(|file| !covered.contains(file));
        }
        if !not_generated.is_empty() {
            return conflicted(conflicts);
        }
        // Each command starts from the target's version, dated so that it looks out of date.
        for file in &conflicts {
            scratch.stale_copy_of_ours(file)?;
        }
        if let Some(failure) = shell.set_up(&self.task.spec.setup)? {
            return Ok(Some(self.failed(vec![failure])));
        }
        for Generated { files, command } in generators {
            if !shell.run(&Check::at_root(command))?.passed() {
                return conflicted(conflicts);
            }
            scratch.stage(files)?;
        }
        // A file that is still stale was not written, and holds only the target's side.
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
            with: self.plan.combined_with.iter().map(ToString::to_string).collect(),
        }
    }
}
