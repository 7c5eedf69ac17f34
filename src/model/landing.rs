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
        self.merged_commit().is_some()
    }

    /// The target's commit that has its work.
    pub fn merged_commit(&self) -> Option<&CommitId> {
        self.landing.as_ref().filter(|_| !self.is_merge_undone())?.commit()
    }

    pub fn is_merged_at(&self, head: Option<&CommitId>) -> bool {
        self.is_merged() && self.landing_at(head).is_some()
    }

    /// How its latest merge stands.
    pub fn describe_landing(&self, landing: &Landing) -> String {
        let into = &landing.into;
        if self.is_merge_undone() {
            format!("it was merged, but {into} no longer has its work")
        } else if landing.commit().is_some()
            && landing.head == self.job_start().base
            && self.spec.has_branch()
        {
            format!("merged into {into}, though it has no changes")
        } else {
            landing.describe()
        }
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

    /// Whether only the person can say that its merge may go ahead.
    pub fn is_obstructed(&self) -> bool {
        matches!(self.landing, Some(Landing { stage: Stage::MergeObstructed(_), .. }))
            || self.is_merge_undone()
    }
}
