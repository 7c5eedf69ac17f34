//! How far a task's work has come on its way into the target branch.

use serde::{Deserialize, Serialize};

use super::{Branch, CheckResult, CommitId, Task};
use crate::text::some_of;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Landing {
    pub head: CommitId,
    pub into: Branch,
    pub stage: Stage,
}

/// Each name is also that of an event.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Stage {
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
    /// The events for work that has reached its target by other means than fleet's merge queue.
    pub fn into_events(self) -> Vec<super::Event> {
        [Self { stage: Stage::MergeBegun, ..self.clone() }, self].map(super::Event::Landing).into()
    }

    pub fn is_under_way(&self) -> bool {
        matches!(self.stage, Stage::MergeBegun | Stage::MergeTested(_))
    }

    pub fn commit(&self) -> Option<&CommitId> {
        match &self.stage {
            Stage::Merged(commit) | Stage::Reconciled(commit) => Some(commit),
            _ => None,
        }
    }

    pub fn is_setback(&self) -> bool {
        !self.is_under_way() && self.commit().is_none()
    }

    pub fn describe(&self) -> String {
        let into = &self.into;
        let since = |with: &[String]| match with {
            [] => into.to_string(),
            tasks => format!("{into}, which now has {}", some_of(tasks)),
        };
        match &self.stage {
            Stage::MergeBegun | Stage::MergeTested(_) => format!("merging into {into}"),
            Stage::Merged(commit) => format!("merged into {into} at {}", commit.short()),
            Stage::Reconciled(commit) => {
                format!("finished by hand in {into} at {}, and not verified", commit.short())
            }
            Stage::Conflicted { files, with } => {
                format!("it conflicts in {} with {}", some_of(files), since(with))
            }
            Stage::MergeFailed { checks, with } => {
                format!(
                    "{} on the merge with {}",
                    CheckResult::failures(checks).unwrap_or_default(),
                    since(with)
                )
            }
            Stage::MergeObstructed(why) => format!("{into} cannot be moved: {why}"),
        }
    }
}

impl Task {
    /// The branch that it came from, and by default goes back to. An advisor's base is its goal's own branch.
    pub fn origin(&self) -> Option<&str> {
        self.spec.base_ref.as_deref().filter(|_| self.goal.is_none())
    }

    pub fn is_merged(&self) -> bool {
        self.landing.as_ref().is_some_and(|landing| landing.commit().is_some())
    }

    pub fn is_reconciled(&self) -> bool {
        matches!(self.landing, Some(Landing { stage: Stage::Reconciled(_), .. }))
    }

    pub fn is_merging(&self) -> bool {
        self.landing.as_ref().is_some_and(Landing::is_under_way)
    }

    pub fn landing_at(&self, head: Option<&CommitId>) -> Option<&Landing> {
        self.landing.as_ref().filter(|landing| Some(&landing.head) == head)
    }

    pub fn is_obstructed(&self) -> bool {
        matches!(self.landing, Some(Landing { stage: Stage::MergeObstructed(_), .. }))
    }
}
