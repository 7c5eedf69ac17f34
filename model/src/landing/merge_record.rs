//! The record of a task's merges. It says which checks later merges must pass; git says whether
//! the work is still in the target.

use serde::{Deserialize, Serialize};

use crate::base::{Branch, CommitId, Cursor};
use crate::review::Check;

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
pub struct JobStart {
    pub base: CommitId,
    pub at: Cursor,
}

impl Merge {
    /// Whether the task had no commit of its own.
    pub fn is_empty(&self) -> bool {
        self.head == self.base
    }
}
