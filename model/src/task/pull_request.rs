//! How a task stands with its pull request.

use super::{LandBy, Task};
use crate::base::{CommitId, Cursor};
use crate::landing::PrSnapshot;

impl Task {
    pub fn lands_by_pr(&self) -> bool {
        self.remote.pr_push.is_some()
            || self.run.settings.as_ref().is_some_and(|settings| settings.land == LandBy::Pr)
    }

    pub fn open_pr(&self) -> Option<&PrSnapshot> {
        self.remote
            .pr
            .as_ref()
            .filter(|pull| pull.is_open() && self.retirement().is_none() && !self.is_merged())
    }

    /// The pull request, if it holds this commit and the worker has claimed nothing since.
    pub fn pr_at(&self, head: Option<&CommitId>) -> Option<&PrSnapshot> {
        let is_current = self.remote.shipped_at > self.verification.claimed_at;
        self.remote
            .pr
            .as_ref()
            .filter(|pull| Some(&pull.shipped) == head && is_current && !self.is_merged())
    }

    pub fn pr_needs_person(&self) -> bool {
        self.remote
            .pr
            .as_ref()
            .is_some_and(|pull| pull.needs_person() && self.pr_at(Some(&pull.shipped)).is_some())
    }

    pub(crate) fn note_shipped(&mut self, pull: &PrSnapshot, cursor: Cursor) {
        (self.remote.pr, self.remote.shipped_at) = (Some(pull.clone()), Some(cursor));
    }
}
