//! The record of a task's merges. It says which checks later merges must pass; git says whether
//! the work is still in the target.

use serde::{Deserialize, Serialize};

use super::{Branch, Check, CommitId, Cursor, Landing, Stage, Task};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Merge {
    pub into: Branch,
    /// The commit that the task's job began from.
    pub base: CommitId,
    /// The task's commit that was merged.
    pub head: CommitId,
    /// The target's tip afterwards.
    pub commit: CommitId,
    /// Whether fleet made `commit`. If not, the target had the work already.
    pub made_commit: bool,
    /// The task's checks at the time. Work that began without this merge has to pass them.
    pub checks: Vec<Check>,
    /// A commit of the target that has the work: `commit`, until the user rewrites that.
    pub found_in: CommitId,
    /// Whether the target was last seen without the work.
    pub is_undone: bool,
    /// Whether it was undone, and a later merge has brought its work back.
    pub is_redone: bool,
}

/// The commit that a job began from, and the event that began it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Start {
    pub base: CommitId,
    pub at: Cursor,
}

impl Merge {
    /// Whether the task had no commit of its own.
    pub fn is_empty(&self) -> bool {
        self.head == self.base
    }
}

impl Task {
    pub fn job_start(&self) -> Start {
        let unknown = || Start { base: self.spec.base.clone(), at: Cursor::default() };
        self.start.clone().unwrap_or_else(unknown)
    }

    pub(super) fn begin_job(&mut self, cursor: Cursor) {
        self.start = Some(Start { base: self.spec.base.clone(), at: cursor });
    }

    /// Called with the landing that is about to replace one that is under way.
    pub(super) fn record_merge(&mut self, Landing { head, into, stage }: &Landing) {
        let Stage::Merged(commit) = stage else { return };
        let before = self.landing.as_ref().map(|landing| &landing.stage);
        let merge = Merge {
            into: into.clone(),
            base: self.job_start().base,
            head: head.clone(),
            commit: commit.clone(),
            made_commit: before == Some(&Stage::MergeTested(commit.clone())),
            checks: self.spec.checks(),
            found_in: commit.clone(),
            is_undone: false,
            is_redone: false,
        };
        for earlier in self.merges.iter_mut().filter(|earlier| earlier.into == *into) {
            earlier.is_redone |= earlier.is_undone;
        }
        self.merges.push(merge);
    }

    /// `found_in` is `None` if the target has lost the work.
    pub(super) fn update_merge(&mut self, commit: &CommitId, found_in: Option<&CommitId>) {
        for merge in self.merges.iter_mut().filter(|merge| merge.commit == *commit) {
            merge.is_undone = found_in.is_none();
            merge.found_in = found_in.unwrap_or(&merge.found_in).clone();
        }
    }

    /// Whether it was merged, and the user has since taken some or all of that work out of the target.
    pub fn is_merge_undone(&self) -> bool {
        let merged = self.landing.as_ref().filter(|it| matches!(it.stage, Stage::Merged(_)));
        merged.is_some_and(|landing| {
            self.merges
                .iter()
                .any(|merge| merge.is_undone && !merge.is_redone && merge.into == landing.into)
        })
    }
}
