//! Attempts: tasks that work on the same brief, of which one is picked and the rest are retired.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Task;
use crate::base::{CommitId, TaskName};
use crate::review::{HelperJob, Verdict};

/// The set of attempts that a task is one of.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct AttemptSet {
    /// The name that the user gave. The attempts are `NAME-1` to `NAME-count`.
    pub name: TaskName,
    pub count: u32,
}

impl AttemptSet {
    /// The attempts' names, which may be too long to be valid.
    pub fn member_names(&self) -> impl Iterator<Item = String> {
        (1..=self.count).map(|nth| format!("{}-{nth}", self.name))
    }
}

/// How good an attempt is, as far as fleet can tell. The best sorts first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    /// The user has merged it, and so has chosen already.
    Merged,
    Passed {
        open_doubts: usize,
        lacks_approval: bool,
    },
    /// It is rejected, unfinished or retired, and cannot win.
    Out,
}

/// The letter under which a judge sees an attempt.
#[derive(Debug, Clone, Copy)]
pub struct Letter(pub usize);

impl fmt::Display for Letter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        ('A'..='Z').nth(self.0).unwrap_or('?').fmt(f)
    }
}

impl Task {
    /// Whether the task is an attempt whose set has no winner yet.
    pub fn awaits_pick(&self) -> bool {
        self.spec.attempt_of.is_some() && self.picked.is_none() && !self.is_merged()
    }

    /// Whether the task is an attempt, and another of its set was picked.
    pub fn has_lost_pick(&self) -> bool {
        self.picked.as_ref().is_some_and(|winner| winner != self.name()) && !self.is_merged()
    }

    pub fn rank_at(&self, head: Option<&CommitId>) -> Rank {
        if self.is_merged() {
            return Rank::Merged;
        }
        let is_ready = self.retirement().is_none()
            && self.is_finished()
            && self.messages.queue.is_empty()
            && !self.needs_verification(head);
        match self.verdict_at(head) {
            Some(verdict) if verdict.is_proven() && is_ready => Rank::Passed {
                open_doubts: self.open_doubts_at(head).len(),
                lacks_approval: verdict != Verdict::Approved,
            },
            _ => Rank::Out,
        }
    }

    /// The latest job of a judge that this attempt holds for its set. It may still be running.
    pub fn judging(&self) -> Option<&HelperJob> {
        self.helpers.latest.as_ref().filter(|job| job.is_judging())
    }

    pub(super) fn record_pick(&mut self, winner: &TaskName) {
        self.picked = Some(winner.clone());
        self.helpers.latest.take_if(|job| job.is_judging());
    }
}
