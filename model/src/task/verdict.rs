//! A task's verdict, which follows from its evidence, its review and its current commit.
//!
//! A method that ends in `_at` takes that commit as `head`, because only git knows it. With `None`,
//! which means that the commit is unknown, no evidence or review applies.

use super::{State, Task};
use crate::base::{CommitId, Cursor};
use crate::review::{Evidence, Flake, HelperJob, Judgement, Verdict};

impl Task {
    pub fn evidence_at(&self, head: Option<&CommitId>) -> Option<&Evidence> {
        self.verification.evidence.as_ref().filter(|evidence| Some(&evidence.head) == head)
    }

    pub fn has_passed_at(&self, head: Option<&CommitId>) -> bool {
        self.evidence_at(head).is_some_and(|evidence| evidence.rejection.is_none())
    }

    /// The review that approved or rejected this commit, if there is any.
    pub fn review_at(&self, head: Option<&CommitId>) -> Option<&HelperJob> {
        self.helpers.review.as_ref().filter(|review| Some(&review.head) == head)
    }

    /// Why verification or a reviewer rejected this commit. `None` means that neither has.
    pub fn rejection_at(&self, head: Option<&CommitId>) -> Option<String> {
        if let Some(why) = self.evidence_at(head).and_then(|evidence| evidence.rejection.clone()) {
            return Some(why);
        }
        let result = self.review_at(head)?.end.as_ref()?;
        (result.judgement == Judgement::Rejected)
            .then(|| format!("the reviewer asks for changes: {}", result.summary))
    }

    /// `None` means that the worker has never said DONE, and that no commit has been verified.
    pub fn verdict_at(&self, head: Option<&CommitId>) -> Option<Verdict> {
        if self.rejection_at(head).is_some() {
            return Some(Verdict::Rejected);
        }
        if self.has_passed_at(head) {
            let is_reviewed = self.review_at(head).is_some();
            return Some(if is_reviewed { Verdict::Approved } else { Verdict::Checked });
        }
        let is_claimed =
            self.verification.claimed_at.is_some() || self.verification.evidence.is_some();
        is_claimed.then_some(Verdict::Claimed)
    }

    /// Whether this commit has to be verified, because it has no evidence or the worker has said
    /// DONE again since. A worker can fix a dirty worktree without a commit, so each DONE is
    /// verified.
    pub fn needs_verification(&self, head: Option<&CommitId>) -> bool {
        self.evidence_at(head).is_none()
            || self.verification.claimed_at > self.verification.verified_at
    }

    /// Whether the work counts as finished: the worker has said DONE, or the work has passed
    /// verification since the worker stopped in some other way.
    pub fn is_finished(&self) -> bool {
        let has_passed =
            self.verification.evidence.as_ref().is_some_and(|it| it.rejection.is_none());
        let stopped_at = self.answer().ok().and_then(|end| end.event);
        self.state() == State::Done
            || (has_passed && stopped_at.is_some() && self.verification.verified_at > stopped_at)
    }

    pub(super) fn record_evidence(&mut self, evidence: &Evidence, cursor: Cursor) {
        self.verification.evidence = Some(evidence.clone());
        self.verification.verified_at = Some(cursor);
    }

    pub(super) fn record_flake(&mut self, flake: &Flake) {
        if !self.verification.flakes.contains(flake) {
            self.verification.flakes.push(flake.clone());
        }
    }
}
