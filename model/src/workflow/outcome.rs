//! The result that a run reports for each of its tasks.

use serde::Serialize;

use super::{Action, RunEnd};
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
    /// The task was on its way when a limit or an interrupt ended the run.
    Unfinished,
    /// The task is an attempt, and another was picked.
    NotPicked,
}

impl Task {
    /// Whether the task belongs to a run, and continuing that run could move it on.
    pub fn awaits_run(&self) -> bool {
        let is_over = matches!(self.state(), State::Merged | State::Failed | State::Retired);
        self.run.settings.is_some()
            && !self.belongs_to_goal()
            && (!is_over || self.needs_ticket_update())
    }

    /// Whether the task's ticket has been handed back, and waits for a person's answer there.
    pub fn awaits_ticket_answer(&self) -> bool {
        self.is_parked()
            && !self.needs_ticket_update()
            && !self.ticket_sync.is_ready
            && self.ticket_sync.claim_failure.is_none()
    }
}

/// What the task needs from a person, given its next `action`. `None` means that it needs nothing,
/// or that no answer could move it on. A run that stays waits for as long as any task has a need.
pub fn need_of(task: &Task, head: Option<&CommitId>, action: &Action) -> Option<String> {
    if task.is_being_started_by_run() && *action == Action::Start {
        return None;
    }
    let (outcome, reason) = outcome_of(task, head, action, RunEnd::Finished);
    let is_asking = matches!(action, Action::Ask(_));
    match outcome {
        TaskOutcome::Failed | TaskOutcome::Conflicted if task.retirement().is_none() => {
            Some(format!("it failed: {reason}"))
        }
        TaskOutcome::NeedsYou | TaskOutcome::Shipped if is_asking => Some(reason),
        TaskOutcome::Parked if task.awaits_ticket_answer() => {
            Some(format!("its ticket is parked: {reason}"))
        }
        _ => None,
    }
}

/// A task's outcome and the reason for it, given the task's last `action` in a run that has ended.
pub fn outcome_of(
    task: &Task,
    head: Option<&CommitId>,
    action: &Action,
    end: RunEnd,
) -> (TaskOutcome, String) {
    if let Action::Ask(why) = action
        && task.needs_ticket_update()
    {
        let reason = format!("it is {}, but its ticket could not be updated: {why}", task.state());
        return (TaskOutcome::NeedsYou, reason);
    }
    match (final_outcome(task), action) {
        (Some((TaskOutcome::Merged, how)), Action::Ask(why)) => {
            return (TaskOutcome::Merged, format!("{how}, but not cleaned up: {why}"));
        }
        (Some(outcome), _) => return outcome,
        (None, _) => {}
    }
    if task.is_parked() {
        if let Action::Queue(why) | Action::Stranded(why) = action {
            return (TaskOutcome::Parked, why.clone());
        }
        if !task.ticket_sync.is_ready {
            return (TaskOutcome::Parked, task.summary());
        }
    }
    let would_go_on = !matches!(action, Action::Ask(_) | Action::Stranded(_) | Action::Nothing);
    if end != RunEnd::Finished && would_go_on {
        let has_started = task.phase != Phase::Planned;
        let outcome = if has_started { TaskOutcome::Unfinished } else { TaskOutcome::NotStarted };
        return match action {
            Action::Queue(why) => (outcome, why.clone()),
            _ => (outcome, format!("{}: {}", task.state(), task.summary())),
        };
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
    if task.has_lost_pick() && task.retirement().is_some() {
        return Some((TaskOutcome::NotPicked, task.summary()));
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
