//! How each task of a run has ended.

use serde::Serialize;

use super::Action;
use crate::base::CommitId;
use crate::landing::PrSnapshot;
use crate::task::{Phase, State, Task};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum TaskOutcome {
    Merged,
    Failed,
    Conflicted,
    Stranded,
    Parked,
    /// Its pull request is green, and nobody has asked fleet to merge it.
    Shipped,
    NeedsYou,
    NotStarted,
}

/// How a task has ended, given that nothing more can move.
pub fn outcome_of(task: &Task, head: Option<&CommitId>, action: &Action) -> (TaskOutcome, String) {
    match (&task.merging.landing, action) {
        (_, Action::Ask(why)) if task.needs_ticket_update() => (
            TaskOutcome::NeedsYou,
            format!("it is {}, but its ticket has not been told: {why}", task.state()),
        ),
        (Some(landing), _) if task.is_merged() => {
            (TaskOutcome::Merged, task.describe_landing(landing))
        }
        _ if task.run.failure.as_ref().is_some_and(|it| it.is_conflict) => {
            (TaskOutcome::Conflicted, task.summary())
        }
        _ if task.state() == State::Failed => (TaskOutcome::Failed, task.summary()),
        _ if task.state() == State::Retired => {
            (TaskOutcome::Failed, "it was retired without being merged".into())
        }
        (_, Action::Queue(why) | Action::Stranded(why)) if task.is_parked() => {
            (TaskOutcome::Parked, why.clone())
        }
        _ if task.is_parked() && !task.ticket_sync.is_ready => {
            (TaskOutcome::Parked, task.summary())
        }
        (_, Action::Ask(why)) if task.pr_at(head).is_some_and(PrSnapshot::is_green) => {
            (TaskOutcome::Shipped, why.clone())
        }
        (_, Action::Stranded(why)) => (TaskOutcome::Stranded, why.clone()),
        (_, Action::Queue(why)) if task.phase == Phase::Planned => {
            (TaskOutcome::NotStarted, why.clone())
        }
        (_, Action::Ask(why) | Action::Queue(why)) => (TaskOutcome::NeedsYou, why.clone()),
        _ => (TaskOutcome::NeedsYou, task.summary()),
    }
}
