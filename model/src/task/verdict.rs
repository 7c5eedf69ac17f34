//! A task's verdict, which follows from its evidence and the commit that it is on now.

use super::Task;
use crate::base::CommitId;
use crate::review::{Evidence, HelperJob, Judgement, Verdict};

impl Task {
    pub fn evidence_at(&self, head: Option<&CommitId>) -> Option<&Evidence> {
        self.verification.evidence.as_ref().filter(|evidence| Some(&evidence.head) == head)
    }

    pub fn has_passed_at(&self, head: Option<&CommitId>) -> bool {
        self.evidence_at(head).is_some_and(|evidence| evidence.rejection.is_none())
    }

    pub fn review_at(&self, head: Option<&CommitId>) -> Option<&HelperJob> {
        self.helpers.review.as_ref().filter(|review| Some(&review.head) == head)
    }

    pub fn rejection_at(&self, head: Option<&CommitId>) -> Option<String> {
        let review = self.review_at(head).and_then(|review| review.end.as_ref());
        let by_reviewer = review.filter(|end| end.judgement == Judgement::Rejected);
        (self.evidence_at(head).and_then(|evidence| evidence.rejection.clone()))
            .or(by_reviewer.map(|end| format!("the reviewer asks for changes: {}", end.summary)))
    }

    pub fn verdict_at(&self, head: Option<&CommitId>) -> Option<Verdict> {
        match (self.has_passed_at(head), self.review_at(head)) {
            _ if self.rejection_at(head).is_some() => Some(Verdict::Rejected),
            (true, Some(_)) => Some(Verdict::Approved),
            (true, None) => Some(Verdict::Checked),
            (false, _) => (self.verification.claimed_at.is_some()
                || self.verification.evidence.is_some())
            .then_some(Verdict::Claimed),
        }
    }

    /// A worker can mend a dirty tree without a commit, so a fresh DONE deserves a fresh look.
    pub fn has_unexamined_claim(&self, head: Option<&CommitId>) -> bool {
        self.evidence_at(head).is_none()
            || self.verification.claimed_at > self.verification.verified_at
    }

    pub fn push_error_at(&self, head: Option<&CommitId>) -> Option<&str> {
        self.remote.last_push.as_ref().filter(|push| Some(&push.head) == head)?.error.as_deref()
    }
}
