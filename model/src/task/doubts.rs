//! Which of a task's doubts are open, and whether they keep its work from landing.

use super::Task;
use crate::base::text::some_of;
use crate::base::{CommitId, Cursor};
use crate::review::{AcceptedDoubts, Doubt, DoubtStatus, Judgement};

impl Task {
    /// The doubts about this commit, each with its status.
    pub fn doubts_at(&self, head: Option<&CommitId>) -> Vec<(&Doubt, DoubtStatus)> {
        let doubts = self.evidence_at(head).into_iter().flat_map(|evidence| &evidence.doubts);
        doubts.map(|doubt| (doubt, self.status_of(doubt, head))).collect()
    }

    pub fn open_doubts_at(&self, head: Option<&CommitId>) -> Vec<&Doubt> {
        let open = self.doubts_at(head).into_iter().filter(|(_, it)| *it == DoubtStatus::Open);
        open.map(|(doubt, _)| doubt).collect()
    }

    /// Why this commit may not be merged, shipped or pushed, although it is not rejected. `None`
    /// unless the task's terms are strict and the commit has an open doubt.
    pub fn why_held_at(&self, head: Option<&CommitId>) -> Option<String> {
        if !self.spec.acceptance.is_strict || self.rejection_at(head).is_some() {
            return None;
        }
        let open = self.open_doubts_at(head);
        let details: Vec<_> = open.iter().map(|it| format!("{}: {}", it.kind, it.detail)).collect();
        let count = if open.len() == 1 { "an open doubt" } else { "open doubts" };
        (!open.is_empty()).then(|| format!("it has {count}, {}", some_of(&details)))
    }

    /// Whether the work that was last verified waits for the user to answer a doubt. A run first has
    /// a reviewer look at the doubt, and an attempt waits to be picked.
    pub fn awaits_acceptance(&self) -> bool {
        let head = self.verification.evidence.as_ref().map(|evidence| &evidence.head);
        let awaits_reviewer = self.run.settings.as_ref().is_some_and(|settings| settings.review)
            && self.has_unreviewed_doubts(head);
        self.is_finished()
            && !self.is_merged()
            && !self.needs_verification(head)
            && self.why_held_at(head).is_some()
            && !awaits_reviewer
            && !self.awaits_pick()
            && !self.has_lost_pick()
    }

    /// Whether this commit has an open doubt that its reviewer, if it had one, was not shown.
    pub(crate) fn has_unreviewed_doubts(&self, head: Option<&CommitId>) -> bool {
        let shown = self.review_at(head).map_or(&[][..], |review| &review.doubts);
        self.open_doubts_at(head).into_iter().any(|doubt| !shown.contains(doubt))
    }

    fn status_of(&self, doubt: &Doubt, head: Option<&CommitId>) -> DoubtStatus {
        let accepted = self.verification.accepted.as_ref();
        if accepted.is_some_and(|it| Some(&it.head) == head && it.doubts.contains(doubt)) {
            return DoubtStatus::Accepted;
        }
        let review = self.review_at(head).filter(|review| review.doubts.contains(doubt));
        match review.and_then(|review| review.end.as_ref()) {
            Some(end)
                if end.judgement == Judgement::Approved
                    && end.approved_doubts.contains(&doubt.kind) =>
            {
                DoubtStatus::Approved
            }
            _ => DoubtStatus::Open,
        }
    }

    pub(super) fn accept_doubts(&mut self, accepted: &AcceptedDoubts, cursor: Cursor) {
        self.verification.accepted = Some(accepted.clone());
        // The work can move on now, which `fleet wait` and a goal's advisor have yet to hear of.
        if self.is_at_rest() {
            self.last_rest = cursor;
        }
    }
}
