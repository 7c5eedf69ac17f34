//! The record of a sync, which brings a task's branch up to date with its target.

use serde::{Deserialize, Serialize};

use crate::base::CommitId;

/// A sync that has begun. It is recorded before the branch changes, so that recovery can end it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SyncAttempt {
    /// The task's commit before the sync.
    pub from: CommitId,
    /// The target's commit, which becomes the task's base.
    pub tip: CommitId,
    /// The task's commit after the sync. `None` while a worker has a conflict to resolve.
    pub to: Option<CommitId>,
    /// For a rebase, the task's own commits, oldest first. `None` for a merge.
    pub originals: Option<Vec<CommitId>>,
}

/// What the syncs that rebased a task have done to its branch.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Rewrites {
    /// The commits that the branch no longer has.
    pub replaced: Vec<CommitId>,
    /// The commits that fleet made in their place, which count as the task's own.
    pub made: Vec<CommitId>,
}
