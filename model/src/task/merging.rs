//! Whether a task is merged, and how merges are recorded.

use super::{Event, RepairBudget, Task};
use crate::base::{CommitId, Cursor};
use crate::landing::{JobStart, Landing, Merge, MergeStage, Rewrites};

impl Task {
    /// The full ref of the branch that the task started from, which is its default merge target.
    /// `None` means that the task started from no branch, or is an advisor, whose base is the
    /// goal's own branch.
    pub fn origin_ref(&self) -> Option<&str> {
        if self.goal.is_some() {
            return None;
        }
        self.spec.base_ref.as_deref()
    }

    /// Whether the task's latest work is in its target branch.
    pub fn is_merged(&self) -> bool {
        self.merged_commit().is_some()
    }

    /// The target's commit that has the task's work. `None` means that the task is not merged.
    pub fn merged_commit(&self) -> Option<&CommitId> {
        if self.is_merge_undone() {
            return None;
        }
        self.merging.landing.as_ref()?.commit()
    }

    /// Whether the task is merged, and `head` is the commit that was merged.
    pub fn is_merged_at(&self, head: Option<&CommitId>) -> bool {
        self.is_merged() && self.landing_at(head).is_some()
    }

    /// Describes the task's latest merge attempt, including whether the merge was empty or undone.
    pub fn describe_landing(&self, landing: &Landing) -> String {
        let into = &landing.into;
        if self.is_merge_undone() {
            return format!("it was merged, but {into} no longer has its work");
        }
        let has_no_changes = self.spec.has_branch() && landing.head == self.job_start().base;
        if landing.commit().is_some() && has_no_changes {
            return format!("merged into {into}, though it has no changes");
        }
        landing.describe()
    }

    /// Whether a person has finished the work by hand, and told fleet so.
    pub fn is_reconciled(&self) -> bool {
        matches!(self.merging.landing, Some(Landing { stage: MergeStage::Reconciled(_), .. }))
    }

    pub fn is_merging(&self) -> bool {
        self.merging.landing.as_ref().is_some_and(Landing::is_under_way)
    }

    /// The latest merge attempt, if it was an attempt to merge `head`.
    pub fn landing_at(&self, head: Option<&CommitId>) -> Option<&Landing> {
        self.merging.landing.as_ref().filter(|landing| Some(&landing.head) == head)
    }

    /// Whether the task's merge waits for the user, because the target cannot be moved or fails the
    /// checks by itself, or because the user has undone an earlier merge.
    pub fn is_obstructed(&self) -> bool {
        matches!(self.merging.landing, Some(Landing { stage: MergeStage::MergeObstructed(_), .. }))
            || self.has_failing_target()
            || self.is_merge_undone()
    }

    /// Whether the task's merge failed only because its target fails the checks by itself.
    pub fn has_failing_target(&self) -> bool {
        self.merging.landing.as_ref().is_some_and(|landing| landing.failing_tip().is_some())
    }

    /// Whether the task's latest merge was tested together with others.
    pub fn is_in_batch(&self) -> bool {
        self.merging.landing.as_ref().is_some_and(|landing| landing.batch.is_some())
    }

    /// Where the current job began. If that was not recorded, this is the spec's base and cursor 0.
    pub fn job_start(&self) -> JobStart {
        let unknown = || JobStart { base: self.spec.base.clone(), at: Cursor::default() };
        self.merging.start.clone().unwrap_or_else(unknown)
    }

    /// Whether the task was merged, and the user has since taken some or all of that work out of
    /// the target.
    pub fn is_merge_undone(&self) -> bool {
        let Some(Landing { into, stage: MergeStage::Merged(_), .. }) = &self.merging.landing else {
            return false;
        };
        let is_missing = |merge: &Merge| merge.into == *into && merge.is_undone && !merge.is_redone;
        self.merging.merges.iter().any(is_missing)
    }

    pub(super) fn begin_job(&mut self, cursor: Cursor) {
        self.merging.start = Some(JobStart { base: self.spec.base.clone(), at: cursor });
    }

    pub(super) fn rebase(&mut self, base: &CommitId, cursor: Cursor) {
        self.spec.base = base.clone();
        self.messages.asked_from = self.messages.next;
        self.begin_job(cursor);
    }

    /// Moves the base to the target's commit. The job's start stays, so that the checks of the tasks
    /// that were merged since then still apply.
    pub(super) fn complete_sync(&mut self, rewrites: &Rewrites) {
        let Some(sync) = self.merging.sync.take() else { return };
        let has_no_work = sync.to.as_ref() == Some(&sync.tip) && self.merging.merges.is_empty();
        if has_no_work && let Some(start) = &mut self.merging.start {
            start.base = sync.tip.clone();
        }
        self.spec.base = sync.tip;
        self.merging.rewrites.replaced.extend_from_slice(&rewrites.replaced);
        self.merging.rewrites.made.extend_from_slice(&rewrites.made);
        if sync.to != Some(sync.from) {
            self.merging.landing.take_if(|landing| landing.has_failed());
            // The target may have changed the project's dependencies.
            self.session.is_set_up = false;
        }
    }

    /// Whether some merge of the task has been undone, and no later merge has brought its work back.
    pub fn has_lost_a_merge(&self) -> bool {
        self.merging.merges.iter().any(|merge| merge.is_undone && !merge.is_redone)
    }

    /// Records a stage of a merge. A merge can begin only while the task is at rest, and a later
    /// stage counts only if it continues the merge that is under way.
    pub(super) fn record_landing(&mut self, landing: &Landing) {
        let continues = self.landing_at(Some(&landing.head)).is_some_and(Landing::is_under_way);
        let begins = landing.stage == MergeStage::MergeBegun && self.is_at_rest();
        if continues && let MergeStage::Merged(commit) = &landing.stage {
            self.record_merge(landing, commit);
        }
        if continues || begins {
            self.merging.landing = Some(landing.clone());
        }
        if self.is_reconciled() {
            // The commit that a person landed is not the commit that fleet checked and reviewed.
            self.verification.evidence = None;
            self.helpers.review = None;
            self.helpers.latest = None;
        }
        if self.is_merged() {
            self.run.budget = RepairBudget::default();
            self.run.failure = None;
        }
    }

    /// Adds a successful merge to the record. The task must still hold the merge's previous stage,
    /// which shows whether fleet made `commit`.
    fn record_merge(&mut self, Landing { head, into, onto, .. }: &Landing, commit: &CommitId) {
        let previous_stage = self.merging.landing.as_ref().map(|landing| &landing.stage);
        let merge = Merge {
            into: into.clone(),
            base: self.job_start().base,
            head: head.clone(),
            commit: commit.clone(),
            made_commit: previous_stage == Some(&MergeStage::MergeTested(commit.clone())),
            onto: onto.clone(),
            checks: self.spec.checks_with_hidden(),
            found_in: commit.clone(),
            is_undone: false,
            is_redone: false,
        };
        for earlier in &mut self.merging.merges {
            if earlier.into == *into && earlier.is_undone {
                earlier.is_redone = true;
            }
        }
        self.merging.merges.push(merge);
    }

    pub(super) fn call_off_merge(&mut self) {
        if !self.is_merged() {
            self.merging.landing = None;
        }
    }

    pub(super) fn forget_successful_landing(&mut self) {
        self.merging.landing.take_if(|landing| landing.commit().is_some());
    }

    pub(super) fn mark_merge_undone(&mut self, commit: &CommitId) {
        for merge in self.merging.merges.iter_mut().filter(|merge| merge.commit == *commit) {
            merge.is_undone = true;
        }
    }

    pub(super) fn mark_merge_found(&mut self, commit: &CommitId, found_in: &CommitId) {
        for merge in self.merging.merges.iter_mut().filter(|merge| merge.commit == *commit) {
            merge.is_undone = false;
            merge.found_in = found_in.clone();
        }
    }
}

impl Landing {
    /// The events that begin a merge and take it straight to this stage. They record work that has
    /// reached its target without fleet's own merge, as through a pull request.
    pub fn into_events(self) -> Vec<Event> {
        [Self { stage: MergeStage::MergeBegun, ..self.clone() }, self].map(Event::Landing).into()
    }
}
