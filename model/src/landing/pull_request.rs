//! A task's pull request, as it was last seen, and what follows from it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::base::text::some_of;
use crate::base::{Branch, CommitId, Number};
use crate::tickets::GithubRepo;

/// Recorded before the push.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PrPush {
    #[serde(rename = "hub")]
    pub github_repo: GithubRepo,
    pub into: Branch,
    pub head: CommitId,
    pub at: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PrSnapshot {
    pub number: Number,
    pub url: String,
    /// The verified commit that fleet pushed.
    pub shipped: CommitId,
    pub status: PrStatus,
    pub ci: Ci,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum PrStatus {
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

impl PrSnapshot {
    pub fn is_open(&self) -> bool {
        !matches!(self.status, PrStatus::Closed | PrStatus::Merged(_))
    }

    pub fn is_green(&self) -> bool {
        self.status == PrStatus::Open && self.ci == Ci::Passed
    }

    pub fn is_pending(&self) -> bool {
        self.status == PrStatus::Open && self.ci == Ci::Pending
    }

    /// Something that its worker can mend.
    pub fn needs_repair(&self) -> bool {
        matches!(
            (&self.status, &self.ci),
            (PrStatus::Conflicted, _) | (PrStatus::Open, Ci::Failed(_))
        )
    }

    /// Something that only a person can.
    pub fn needs_person(&self) -> bool {
        use PrStatus::*;
        matches!(
            (&self.status, &self.ci),
            (Moved(_) | Retargeted(_) | Closed, _) | (Open, Ci::Stalled(_))
        )
    }

    /// For a table.
    pub fn short_description(&self) -> String {
        match self.status {
            PrStatus::Open => format!("PR #{}, CI {}", self.number, <&str>::from(&self.ci)),
            ref status => format!("PR #{}, {}", self.number, <&str>::from(status)),
        }
    }

    pub fn describe(&self) -> String {
        let news = match (&self.status, &self.ci) {
            (PrStatus::Merged(commit), _) => format!("was merged at {}", commit.short()),
            (PrStatus::Closed, _) => "was closed without a merge".into(),
            (PrStatus::Conflicted, _) => "conflicts with its base".into(),
            (PrStatus::Retargeted(base), _) => format!("was given another base, {base}"),
            (PrStatus::Moved(head), _) => {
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
