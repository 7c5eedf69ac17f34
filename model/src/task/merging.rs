//! Whether a task is merged, and how merges are recorded.

use super::{Event, RepairBudget, Task};
use crate::base::{CommitId, Cursor};
use crate::landing::{JobStart, Landing, Merge, MergeStage};

impl Task {
    /// The branch that it came from, and by default goes back to. An advisor's base is its goal's own branch.
    pub fn origin(&self) -> Option<&str> {
        self.spec.base_ref.as_deref().filter(|_| self.goal.is_none())
    }

    pub fn is_merged(&self) -> bool {
        self.merged_commit().is_some()
    }

    /// The target's commit that has its work.
    pub fn merged_commit(&self) -> Option<&CommitId> {
        self.merging.landing.as_ref().filter(|_| !self.is_merge_undone())?.commit()
    }

    pub fn is_merged_at(&self, head: Option<&CommitId>) -> bool {
        self.is_merged() && self.landing_at(head).is_some()
    }

    /// How its latest merge stands.
    pub fn describe_landing(&self, landing: &Landing) -> String {
        let into = &landing.into;
        if self.is_merge_undone() {
            format!("it was merged, but {into} no longer has its work")
        } else if landing.commit().is_some()
            && landing.head == self.job_start().base
            && self.spec.has_branch()
        {
            format!("merged into {into}, though it has no changes")
        } else {
            landing.describe()
        }
    }

    pub fn is_reconciled(&self) -> bool {
        matches!(self.merging.landing, Some(Landing { stage: MergeStage::Reconciled(_), .. }))
    }

    pub fn is_merging(&self) -> bool {
        self.merging.landing.as_ref().is_some_and(Landing::is_under_way)
    }

    pub fn landing_at(&self, head: Option<&CommitId>) -> Option<&Landing> {
        self.merging.landing.as_ref().filter(|landing| Some(&landing.head) == head)
    }

    /// Whether only the person can say that its merge may go ahead.
    pub fn is_obstructed(&self) -> bool {
        matches!(self.merging.landing, Some(Landing { stage: MergeStage::MergeObstructed(_), .. }))
            || self.is_merge_undone()
    }

    pub fn job_start(&self) -> JobStart {
        let unknown = || JobStart { base: self.spec.base.clone(), at: Cursor::default() };
        self.merging.start.clone().unwrap_or_else(unknown)
    }

    pub(crate) fn begin_job(&mut self, cursor: Cursor) {
        self.merging.start = Some(JobStart { base: self.spec.base.clone(), at: cursor });
    }

    /// Called with the landing that is about to replace one that is under way.
    pub(crate) fn record_merge(&mut self, Landing { head, into, stage }: &Landing) {
        let MergeStage::Merged(commit) = stage else { return };
        let before = self.merging.landing.as_ref().map(|landing| &landing.stage);
        let merge = Merge {
            into: into.clone(),
            base: self.job_start().base,
            head: head.clone(),
            commit: commit.clone(),
            made_commit: before == Some(&MergeStage::MergeTested(commit.clone())),
            checks: self.spec.checks(),
            found_in: commit.clone(),
            is_undone: false,
            is_redone: false,
        };
        for earlier in self.merging.merges.iter_mut().filter(|earlier| earlier.into == *into) {
            earlier.is_redone |= earlier.is_undone;
        }
        self.merging.merges.push(merge);
    }

    /// `found_in` is `None` if the target has lost the work.
    pub(crate) fn update_merge(&mut self, commit: &CommitId, found_in: Option<&CommitId>) {
        for merge in self.merging.merges.iter_mut().filter(|merge| merge.commit == *commit) {
            merge.is_undone = found_in.is_none();
            merge.found_in = found_in.unwrap_or(&merge.found_in).clone();
        }
    }

    /// Whether it was merged, and the user has since taken some or all of that work out of the target.
    pub fn is_merge_undone(&self) -> bool {
        let merged =
            self.merging.landing.as_ref().filter(|it| matches!(it.stage, MergeStage::Merged(_)));
        merged.is_some_and(|landing| {
            self.merging
                .merges
                .iter()
                .any(|merge| merge.is_undone && !merge.is_redone && merge.into == landing.into)
        })
    }

    pub(crate) fn land(&mut self, landing: &Landing) {
        let continues = self.landing_at(Some(&landing.head)).is_some_and(Landing::is_under_way);
        if continues {
            self.record_merge(landing);
        }
        if continues || (landing.stage == MergeStage::MergeBegun && self.is_at_rest()) {
            self.merging.landing = Some(landing.clone());
        }
        if self.is_reconciled() {
            // What fleet checked is not what landed.
            (self.verification.evidence, self.helpers.review, self.helpers.latest) =
                (None, None, None);
        }
        if self.is_merged() {
            (self.run.budget, self.run.failure) = (RepairBudget::default(), None);
        }
    }
}

impl Landing {
    /// The events for work that has reached its target by other means than fleet's merge queue.
    pub fn into_events(self) -> Vec<Event> {
        [Self { stage: MergeStage::MergeBegun, ..self.clone() }, self].map(Event::Landing).into()
    }
}
