//! The record of a task's merges. The record says which checks later merges must pass, but git
//! decides whether the work is still in the target branch.

use serde::{Deserialize, Serialize};

use crate::base::{Branch, CommitId, Cursor};
use crate::review::Check;

/// One successful merge of a task into a target branch.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Merge {
    pub into: Branch,
    /// The commit that the task's job began from.
    pub base: CommitId,
    /// The task's commit that was merged.
    pub head: CommitId,
    /// The target's tip after the merge.
    pub commit: CommitId,
    /// Whether fleet made `commit`. If not, the target already had the work.
    pub made_commit: bool,
    /// See [`Landing::onto`](super::Landing::onto).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub onto: Option<CommitId>,
    /// The task's checks. Work that began before this merge has to pass them too.
    pub checks: Vec<Check>,
    /// A commit of the target that has the work. This is `commit` until the user rewrites history.
    pub found_in: CommitId,
    /// Whether the target lacked the work when fleet last looked, as after a revert or reset.
    pub is_undone: bool,
    /// Whether this merge was undone, and a later merge has brought its work back.
    pub is_redone: bool,
}

impl Merge {
    /// Whether the task had no commit of its own.
    pub fn is_empty(&self) -> bool {
        self.head == self.base
    }

    /// The revision that the target was at before fleet made `commit`.
    pub fn before(&self) -> String {
        revision_before(&self.commit, self.onto.as_ref())
    }
}

/// The revision that a target was at before a merge moved it to `commit`.
pub fn revision_before(commit: &CommitId, onto: Option<&CommitId>) -> String {
    onto.map_or_else(|| format!("{commit}^"), CommitId::to_string)
}

/// The commit that a job began from, and the event that began the job. A job is a task's work from
/// its spawn on, except that a goal's implementer begins another job with each rebase.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct JobStart {
    pub base: CommitId,
    pub at: Cursor,
}
