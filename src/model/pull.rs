//! A task's pull request, as it was last seen, and what follows from it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Action, Branch, CommitId, Cursor, Hub, Land, Number, Task};
use crate::text::some_of;

/// Recorded before the push.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Shipment {
    pub hub: Hub,
    pub into: Branch,
    pub head: CommitId,
    pub at: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pull {
    pub number: Number,
    pub url: String,
    /// The verified commit that fleet pushed.
    pub shipped: CommitId,
    pub status: PullStatus,
    pub ci: Ci,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum PullStatus {
    Open,
    Conflicted,
    /// Somebody else has pushed this commit.
    Moved(CommitId),
    /// Somebody has given it this other base.
    Retargeted(Branch),
    Closed,
    Merged(CommitId),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Ci {
    Pending,
    Passed,
    Failed(Vec<CiFailure>),
    /// It gave no result that a worker could mend, for this reason.
    Stalled(String),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CiFailure {
    pub name: String,
    /// In GitHub Actions, which keeps its log.
    pub job: Option<u64>,
    pub report: String,
}

impl Pull {
    pub fn is_open(&self) -> bool {
        !matches!(self.status, PullStatus::Closed | PullStatus::Merged(_))
    }

    pub fn is_green(&self) -> bool {
        self.status == PullStatus::Open && self.ci == Ci::Passed
    }

    pub fn is_pending(&self) -> bool {
        self.status == PullStatus::Open && self.ci == Ci::Pending
    }

    /// Something that its worker can mend.
    pub fn is_setback(&self) -> bool {
        matches!(
            (&self.status, &self.ci),
            (PullStatus::Conflicted, _) | (PullStatus::Open, Ci::Failed(_))
        )
    }

    /// Something that only a person can.
    pub fn is_stuck(&self) -> bool {
        use PullStatus::*;
        matches!(
            (&self.status, &self.ci),
            (Moved(_) | Retargeted(_) | Closed, _) | (Open, Ci::Stalled(_))
        )
    }

    /// For a table.
    pub fn brief(&self) -> String {
        match self.status {
            PullStatus::Open => format!("PR #{}, CI {}", self.number, <&str>::from(&self.ci)),
            ref status => format!("PR #{}, {}", self.number, <&str>::from(status)),
        }
    }

    pub fn describe(&self) -> String {
        let news = match (&self.status, &self.ci) {
            (PullStatus::Merged(commit), _) => format!("was merged at {}", commit.short()),
            (PullStatus::Closed, _) => "was closed without a merge".into(),
            (PullStatus::Conflicted, _) => "conflicts with its base".into(),
            (PullStatus::Retargeted(base), _) => format!("was given another base, {base}"),
            (PullStatus::Moved(head), _) => {
                format!("has moved to {}, which fleet has not verified", head.short())
            }
            (_, Ci::Pending) => "is waiting for CI".into(),
            (_, Ci::Passed) => "has passed CI".into(),
            (_, Ci::Stalled(why)) => format!("has no result from CI: {why}"),
            (_, Ci::Failed(failures)) => {
                format!(
                    "has failed CI in {}",
                    some_of(&failures.iter().map(|it| &it.name).collect::<Vec<_>>())
                )
            }
        };
        format!("the pull request #{} {news}", self.number)
    }
}

impl Task {
    pub fn lands_by_pull(&self) -> bool {
        self.shipment.is_some()
            || self.course.as_ref().is_some_and(|course| course.land == Land::Pr)
    }

    pub fn open_pull(&self) -> Option<&Pull> {
        self.pull
            .as_ref()
            .filter(|pull| pull.is_open() && self.retirement().is_none() && !self.is_merged())
    }

    /// The pull request, if it holds this commit and the worker has claimed nothing since.
    pub fn pull_at(&self, head: Option<&CommitId>) -> Option<&Pull> {
        let is_current = self.shipped_at > self.claimed_at;
        self.pull
            .as_ref()
            .filter(|pull| Some(&pull.shipped) == head && is_current && !self.is_merged())
    }

    pub fn has_stuck_pull(&self) -> bool {
        self.pull
            .as_ref()
            .is_some_and(|pull| pull.is_stuck() && self.pull_at(Some(&pull.shipped)).is_some())
    }

    pub(super) fn towards_pull(&self, head: Option<&CommitId>) -> Action {
        match self.pull_at(head) {
            Some(pull) if pull.is_stuck() => Action::Ask(pull.describe()),
            Some(pull) if pull.status == PullStatus::Conflicted => {
                self.after_conflict(pull.describe())
            }
            Some(pull) if pull.is_setback() => self.after_rejection(pull.describe()),
            Some(pull) if pull.is_pending() => Action::AwaitCi,
            Some(pull) if pull.is_green() => Action::MergePull,
            _ => Action::Ship,
        }
    }

    pub(super) fn note_shipped(&mut self, pull: &Pull, cursor: Cursor) {
        (self.pull, self.shipped_at) = (Some(pull.clone()), Some(cursor));
    }
}
