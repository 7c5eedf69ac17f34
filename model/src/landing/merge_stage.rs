//! How far a task's work has come on its way into the target branch.

use serde::{Deserialize, Serialize};

use crate::base::text::some_of;
use crate::base::{Branch, CommitId};
use crate::review::CheckResult;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Landing {
    pub head: CommitId,
    pub into: Branch,
    pub stage: MergeStage,
}

/// Each name is also that of an event.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum MergeStage {
    MergeBegun,
    /// Recorded before the target moves to this commit.
    MergeTested(CommitId),
    Merged(CommitId),
    /// A person says that this commit has the work.
    Reconciled(CommitId),
    /// `with` names the tasks on the other side.
    Conflicted {
        files: Vec<String>,
        with: Vec<String>,
    },
    MergeFailed {
        checks: Vec<CheckResult>,
        with: Vec<String>,
    },
    /// By something that is the person's to clear away.
    MergeObstructed(String),
}

impl Landing {
    pub fn is_under_way(&self) -> bool {
        matches!(self.stage, MergeStage::MergeBegun | MergeStage::MergeTested(_))
    }

    pub fn commit(&self) -> Option<&CommitId> {
        match &self.stage {
            MergeStage::Merged(commit) | MergeStage::Reconciled(commit) => Some(commit),
            _ => None,
        }
    }

    pub fn has_failed(&self) -> bool {
        !self.is_under_way() && self.commit().is_none()
    }

    pub fn describe(&self) -> String {
        let into = &self.into;
        let since = |with: &[String]| match with {
            [] => into.to_string(),
            tasks => format!("{into}, which now has {}", some_of(tasks)),
        };
        match &self.stage {
            MergeStage::MergeBegun | MergeStage::MergeTested(_) => format!("merging into {into}"),
            MergeStage::Merged(commit) => format!("merged into {into} at {}", commit.short()),
            MergeStage::Reconciled(commit) => {
                format!("finished by hand in {into} at {}, and not verified", commit.short())
            }
            MergeStage::Conflicted { files, with } => {
                format!("it conflicts in {} with {}", some_of(files), since(with))
            }
            MergeStage::MergeFailed { checks, with } => {
                format!(
                    "{} on the merge with {}",
                    CheckResult::failures(checks).unwrap_or_default(),
                    since(with)
                )
            }
            MergeStage::MergeObstructed(why) => format!("{into} cannot be moved: {why}"),
        }
    }
}
