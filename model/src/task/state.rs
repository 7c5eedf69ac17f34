//! A task's state. The state is never stored, but computed from the task's record.

use serde::{Deserialize, Serialize};

use super::{Phase, Task};
use crate::accounts::OnLimit;
use crate::base::TaskName;
use crate::base::limits::SUMMARY_CHARACTERS;
use crate::base::text::{one_line, some_of};
use crate::review::{HelperJob, Role};
use crate::worker::{WorkerExit, WorkerStatus};

/// What a task is doing, as `fleet status` shows it.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum State {
    /// The task is in a plan, and has not started.
    Planned,
    /// The worker is starting or working, or has a message on its way or background work running.
    Running,
    /// An agent is at a permission prompt or another dialog.
    Waiting,
    /// The turn ended with no envelope, or a message cannot be delivered.
    Stopped,
    /// The worker said BLOCKED, the task's planner wrote no plan, or the task's goal is paused.
    Blocked,
    /// The worker said DONE. The task's verdict says whether that is proven.
    Done,
    /// The turn ended at a usage limit.
    Limited,
    /// The worker ended unexpectedly with work in hand, or the driver of the task's goal has died.
    Lost,
    /// A reviewer is at work.
    Reviewing,
    /// The worker could not start, or fleet has given up on the task.
    Failed,
    /// The work is in the target branch.
    Merged,
    /// The worktree is gone, and the branch stays.
    Retired,
}

impl State {
    /// Whether a task in this state has stopped short of finishing its work.
    pub fn needs_attention(self) -> bool {
        matches!(
            self,
            Self::Waiting
                | Self::Stopped
                | Self::Blocked
                | Self::Limited
                | Self::Lost
                | Self::Failed
        )
    }
}

impl Task {
    pub fn state(&self) -> State {
        self.state_and_summary().0
    }

    /// One line that explains the task's state.
    pub fn summary(&self) -> String {
        let silent = if self.silence().is_some() { "silent, with no sign of life: " } else { "" };
        let (far, (_, summary)) = (self.far_prefix(), self.state_and_summary());
        let summary = self.step_failure().map_or(&summary, |failure| &failure.reason);
        one_line(&format!("{far}{silent}{summary}"), SUMMARY_CHARACTERS)
    }

    /// Whether the task is at rest, which means that it will not move on until a person or a
    /// command acts. `fleet wait` waits for this.
    ///
    /// A task is not at rest while it is running or being reviewed, or while its host deals with a
    /// usage limit. A planned task is at rest here, because a task cannot know whether a live run
    /// is about to start it.
    pub fn is_at_rest(&self) -> bool {
        match self.state() {
            State::Running | State::Reviewing => false,
            State::Limited => !self.awaits_quota(),
            _ => true,
        }
    }

    /// Whether the task would have gone on by itself if it had not lost its worker, and so can be
    /// resumed. This is false for headless runs, and for advisors, which their goal resumes.
    pub fn is_interrupted(&self) -> bool {
        if self.spec.is_headless() || self.goal.is_some() {
            return false;
        }
        let vanished = WorkerStatus::Ended(WorkerExit::Vanished);
        let has_vanished = self.session.worker.as_ref().is_some_and(|it| it.status == vanished);
        match self.state() {
            State::Lost => true,
            State::Stopped | State::Limited if self.is_suspended() => true,
            State::Limited => has_vanished && self.spec.on_limit != OnLimit::Stop,
            _ => false,
        }
    }

    /// Why the worker may not be ended without `--force`. `None` means that the task is idle.
    pub fn why_not_idle(&self) -> Option<String> {
        let (state, summary) = self.state_and_summary();
        matches!(state, State::Running | State::Waiting | State::Reviewing)
            .then(|| format!("it is {state} ({})", one_line(&summary, 200)))
    }

    /// Where several states would fit, the first that is tested here wins.
    fn state_and_summary(&self) -> (State, String) {
        if self.retirement().is_some() {
            return (State::Retired, self.retired_summary());
        }
        if let Some(profile) = &self.accounts.handover {
            return (State::Running, format!("handing over to {profile}"));
        }
        if let Some(job) = self.running_helper() {
            return state_during(job);
        }
        // Once a goal has ended and its branch is being merged, the merge decides the state.
        if let Some(goal) = &self.goal
            && (goal.is_live() || self.merging.landing.is_none())
        {
            return self.advisor_state(goal);
        }
        if self.phase == Phase::Planned {
            return self.planned_state();
        }
        self.started_state()
    }

    /// Whether the task was retired with `--abandon`, and its last commit had not been merged.
    pub fn was_given_up(&self) -> bool {
        self.retirement().is_some_and(|it| it.abandoned && !self.is_merged_at(it.head.as_ref()))
    }

    fn retired_summary(&self) -> String {
        if let Some(result) = &self.session.headless_result {
            return result.summary.clone();
        }
        if let Some(goal) = &self.goal {
            return goal.state_and_summary(self.worker_state(), true).1;
        }
        if let Some(landing) = &self.merging.landing
            && self.is_reconciled()
        {
            return landing.describe();
        }
        if let Some(winner) = self.picked.as_ref().filter(|_| self.has_lost_pick()) {
            return format!("{winner} was picked");
        }
        if self.was_given_up() {
            return "abandoned".into();
        }
        self.state_after_last_turn().1
    }

    fn planned_state(&self) -> (State, String) {
        if let Some(why) = self.why_helper_was_inconclusive() {
            return (State::Blocked, format!("its planner wrote no plan: {why}"));
        }
        let after: Vec<_> = self.dependencies().iter().map(TaskName::as_str).collect();
        if after.is_empty() {
            return (State::Planned, "not started".into());
        }
        (State::Planned, format!("after {}", some_of(&after)))
    }

    /// The worker's state, unless a merge, a failure or a review has happened since it stopped.
    fn started_state(&self) -> (State, String) {
        let (state, summary) = self.worker_state();
        if matches!(state, State::Running | State::Waiting) {
            return (state, summary);
        }
        if let Some(landing) = &self.merging.landing
            && self.is_merged()
        {
            return (State::Merged, self.describe_landing(landing));
        }
        if let Some(failure) = &self.run.failure {
            return (State::Failed, failure.reason.clone());
        }
        if let Some(landing) = &self.merging.landing {
            return (state, self.describe_landing(landing));
        }
        if let Some(why) = self.why_helper_was_inconclusive() {
            let helper = if self.judging().is_some() { "attempts' judge" } else { "review" };
            return (state, format!("the {helper} gave no verdict: {why}"));
        }
        (state, summary)
    }
}

/// The state of a task while a helper works on this job for it.
fn state_during(job @ HelperJob { asks, agent, .. }: &HelperJob) -> (State, String) {
    match (asks, job.real_role()) {
        (Some(asks), Role::Judge) => (State::Waiting, format!("the attempts' judge asks: {asks}")),
        (None, Role::Judge) => (State::Reviewing, format!("{agent} is judging the attempts")),
        (Some(asks), Role::Review) => (State::Waiting, format!("its reviewer asks: {asks}")),
        (Some(asks), _) => (State::Waiting, format!("its planner asks: {asks}")),
        (None, Role::Review) => (State::Reviewing, format!("{agent} is reviewing it")),
        (None, _) => (State::Running, format!("{agent} is planning it")),
    }
}
