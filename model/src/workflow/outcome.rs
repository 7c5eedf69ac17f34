//! The result that a run reports for each of its tasks.

use serde::Serialize;

use super::Action;
use crate::base::CommitId;
use crate::landing::PrSnapshot;
use crate::task::{Phase, State, Task};

/// Where a task stands when its run has nothing more to do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum TaskOutcome {
    Merged,
    /// The task could not start, used up its repairs, or was retired without a merge.
    Failed,
    /// The work still conflicts with its target after a repair and a rebuild.
    Conflicted,
    /// The task depends on a task that will not be merged.
    Stranded,
    /// The task's ticket waits for an answer, or for other tickets.
    Parked,
    /// The pull request has passed CI, and fleet has not been asked to merge it.
    Shipped,
    /// Only the user can move the task on.
    NeedsYou,
    /// The task was still queued when the run ended.
    NotStarted,
}

/// A task's outcome and the reason for it, given the task's last `action` in a run that has ended.
pub fn outcome_of(task: &Task, head: Option<&CommitId>, action: &Action) -> (TaskOutcome, String) {
    if let Action::Ask(why) = action
        && task.needs_ticket_update()
    {
        let reason = format!("it is {}, but its ticket could not be updated: {why}", task.state());
        return (TaskOutcome::NeedsYou, reason);
    }
    if let Some(outcome) = final_outcome(task) {
        return outcome;
    }
    if task.is_parked() {
        if let Action::Queue(why) | Action::Stranded(why) = action {
            return (TaskOutcome::Parked, why.clone());
        }
        if !task.ticket_sync.is_ready {
            return (TaskOutcome::Parked, task.summary());
        }
    }
    let has_green_pr = task.pr_at(head).is_some_and(PrSnapshot::is_green);
    match action {
        Action::Ask(why) if has_green_pr => (TaskOutcome::Shipped, why.clone()),
        Action::Stranded(why) => (TaskOutcome::Stranded, why.clone()),
        Action::Queue(why) if task.phase == Phase::Planned => {
            (TaskOutcome::NotStarted, why.clone())
        }
        Action::Ask(why) | Action::Queue(why) => (TaskOutcome::NeedsYou, why.clone()),
        _ => (TaskOutcome::NeedsYou, task.summary()),
    }
}

/// The outcome of a task that is merged, failed or retired. `None` for any other task.
fn final_outcome(task: &Task) -> Option<(TaskOutcome, String)> {
    if let Some(landing) = &task.merging.landing
        && task.is_merged()
    {
        return Some((TaskOutcome::Merged, task.describe_landing(landing)));
    }
    if task.run.failure.as_ref().is_some_and(|failure| failure.is_conflict) {
        return Some((TaskOutcome::Conflicted, task.summary()));
    }
    match task.state() {
        State::Failed => Some((TaskOutcome::Failed, task.summary())),
        State::Retired => Some((TaskOutcome::Failed, "it was retired without being merged".into())),
        _ => None,
    }
}
