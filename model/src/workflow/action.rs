//! The actions that can be due for a task.

use super::GoalMove;
use crate::task::{Failure, Repair};

/// What should happen next to a task.
#[derive(Debug, Clone, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Action {
    /// Have a planner write a plan for the task.
    Draft,
    /// Spawn the planned task.
    Start,
    Verify,
    /// Compare the attempts of the task's set, with a judge if they rank the same.
    Pick,
    /// Retire an attempt that was not picked, and rescue its work.
    Discard,
    Review,
    Merge,
    /// Push the work, and open or update its pull request.
    Ship,
    AwaitCi,
    /// Ask GitHub to merge the pull request.
    MergePull,
    /// Make the writes that are due on the task's ticket.
    Post,
    /// Claim the parked ticket again, and have a worker continue.
    Unpark,
    /// Make this move of the goal that the task advises.
    #[strum(serialize = "direct")]
    Goal(GoalMove),
    /// Send the work back to a worker.
    Repair(Repair),
    /// Mark the task as failed.
    GiveUp(Failure),
    /// Launch a new worker in place of a worker that has ended.
    Resume,
    /// End the idle worker.
    Settle,
    /// End the idle worker of an unfinished task, because the run has too many idle workers.
    SettleSurplus,
    /// End the agents that are at work on the task, because the run has reached a limit.
    Suspend,
    Retire,
    /// Nothing, because the task will move on by itself.
    Wait,
    /// Nothing yet, because the task waits for what this text names, usually other tasks.
    Queue(String),
    /// Nothing, because a task that this task depends on will not be merged. The text names it.
    Stranded(String),
    /// Only the user can move the task on, for this reason.
    Ask(String),
    /// No action is left for the task.
    Nothing,
}

impl Action {
    /// Whether fleet has something to carry out now, as opposed to waiting.
    pub fn is_actionable(&self) -> bool {
        !matches!(
            self,
            Self::Wait
                | Self::AwaitCi
                | Self::Queue(_)
                | Self::Stranded(_)
                | Self::Ask(_)
                | Self::Nothing
        )
    }

    /// Whether the action is carried out on the machine that has the task's worktree.
    pub fn needs_worktree(&self) -> bool {
        matches!(
            self,
            Self::Verify
                | Self::Review
                | Self::Repair(_)
                | Self::Resume
                | Self::Unpark
                | Self::Settle
                | Self::Discard
                | Self::Retire
        )
    }

    /// Whether the action sets an agent to work, and so counts against `--jobs`.
    pub fn needs_slot(&self) -> bool {
        matches!(
            self,
            Self::Draft
                | Self::Start
                | Self::Review
                | Self::Pick
                | Self::Repair(_)
                | Self::Resume
                | Self::Unpark
        )
    }
}
