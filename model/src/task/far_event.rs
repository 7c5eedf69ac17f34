//! The events of a task that runs on a far machine. Their JSON form is part of the stored format, and of
//! the protocol between the machines.
//!
//! Such a task is in two ledgers. The one at *home* has its plan, its verdict and its merges. The far ledger
//! has a *copy*, which owns the worker and the worktree.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Messages, Repair, Session};
use crate::accounts::{Agent, ProfileName};
use crate::base::{CommitId, Cursor, Key, MessageId, RunnerKind};
use crate::review::Evidence;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", prefix = "far_")]
pub enum FarEvent {
    /// The far machine is to do something. This event's cursor is the id of the request.
    Requested(FarRequest),
    /// The far machine has taken the step that it must not take twice. For a message, that is to queue it.
    Begun {
        request: Cursor,
        message: Option<MessageId>,
    },
    /// The request is over.
    Answered {
        request: Cursor,
        answer: FarAnswer,
        warnings: Vec<String>,
    },
    /// The far machine has a copy of the task.
    Placed {
        agent: Box<Agent>,
        runner: RunnerKind,
        copy: FarCopy,
    },
    /// The far machine cannot make a copy, or cannot take a message. It is not asked again before the next request.
    NotPlaced(FarFault),
    /// The copy cannot be reached, for this reason. That says nothing about the worker.
    Unreachable(String),
    Reachable,
    /// The far fleet or Kubernetes has said that the copy is gone, for this reason.
    Lost(String),
    /// The copy was removed on request. These refs at home have the work that the branch lacks.
    Removed {
        rescue_refs: Vec<String>,
    },
    /// The user should know this, though it holds nothing up. `None` takes the last note back.
    Noted(Option<String>),
    /// In the far ledger: the new copy has its worktree, and goes on from this state of the task.
    Imported {
        session: Box<Session>,
        messages: Box<Messages>,
    },
}

/// What the machine at home asks of a task's copy.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FarRequest {
    /// Start a worker, unless there is one.
    Start,
    /// Queue a message, and start a worker unless there is one. The copy numbers the message, since its host
    /// may be queuing notes of its own.
    Deliver {
        text: String,
        repair: Option<Repair>,
    },
    Resume {
        is_afresh: bool,
    },
    Settle {
        force: bool,
        keeps_draft: bool,
    },
    Press(Vec<Key>),
    HandOver {
        agent: Option<String>,
        profile: Option<ProfileName>,
    },
    Verify {
        runs_failures_again: bool,
    },
    /// Merge `stand_in` into the worktree, with `tip` as the commit's parent.
    MergeIn {
        tip: CommitId,
        stand_in: CommitId,
        message: String,
    },
    /// Save the work, and reset the worktree to this commit.
    StartOver(CommitId),
    /// Move a clean worktree forward to this commit, for a new job.
    FastForward(CommitId),
    /// Move a clean worktree forward to this commit, which the user has made on the task's branch.
    TakeCommits(CommitId),
    /// Retire the copy. With a `head`, only if that commit has all of its work.
    Remove {
        head: Option<CommitId>,
    },
}

impl FarRequest {
    /// The commits that the far machine needs for this request.
    pub fn commits(&self) -> Vec<CommitId> {
        match self {
            Self::MergeIn { tip, stand_in, .. } => vec![tip.clone(), stand_in.clone()],
            Self::StartOver(commit) | Self::FastForward(commit) | Self::TakeCommits(commit) => {
                vec![commit.clone()]
            }
            _ => Vec::new(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FarAnswer {
    Done,
    Refused(String),
    Failed(FarFault),
    /// A new worker has started.
    Launched {
        is_afresh: bool,
    },
    Verified(Box<Evidence>),
    /// The files that the merge has left in conflict.
    Conflicts(Vec<String>),
    /// The worktree is reset, and these commits have what it held.
    Saved(Vec<CommitId>),
    /// The copy is retired, and these commits have what its branch lacks.
    Removed(Vec<CommitId>),
}

/// An error that has crossed the link, or that the link has met.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FarFault {
    /// The error's code, as `--json` prints it.
    pub code: String,
    pub message: String,
    pub hint: Option<String>,
}

/// What the far machine has given a task. These are only shown, and mean nothing at home.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FarCopy {
    pub worktree: PathBuf,
    pub port: Option<u16>,
}
