//! The decisions that a host hands to its [`HostPolicy`].
//!
//! A host knows nothing of profiles or git, but they matter around set-up, at a usage limit, and
//! when a helper (a reviewer or planner) has finished. `ops` implements the policy for those
//! moments.

use std::time::{Duration, Instant};

use fleet_model::{Task, TaskId, TurnId, WorkerExit};
use jiff::Timestamp;

use super::Host;
use crate::error::Result;
use crate::home::StateDir;

/// How many times `request_fresh_start` asks the policy.
const FRESH_START_TRIES: u32 = 3;
const RETRY_AFTER_ERROR: Duration = Duration::from_secs(10);

/// The callbacks through which a host acts on its task when no fleet command is running.
pub trait HostPolicy {
    /// Called before the task's set-up commands run.
    fn before_setup(&mut self, task: &Task) -> Result<()>;
    /// Called before each set-up command. Returns whether the command has to run, which it need not if it
    /// has run in this worktree before.
    fn before_command(&mut self, task: &Task, command: &str) -> Result<bool>;
    /// Called after each set-up command that has succeeded.
    fn after_command(&mut self, state: &StateDir, task: &Task, command: &str) -> Result<()>;
    /// Called after the set-up commands, even if they failed. Returns a notice for the user, if
    /// any.
    fn after_setup(&mut self, task: &Task) -> Result<Option<String>>;
    /// Called once the end of `turn` is in the ledger.
    fn after_turn(&mut self, state: &StateDir, task: &Task, turn: TurnId) -> Result<()>;
    /// Decides whether the worker should end. Called when the task is at a usage limit, when it is
    /// a helper that has finished, and when its agent has refused a conversation that was carried
    /// over from another profile. `agent_has_quit` means that the agent refused by exiting.
    fn advise(&mut self, task: TaskId, agent_has_quit: bool) -> Result<Advice>;
    /// Tells the worker to try again after an error, if that is still due. This does nothing while
    /// another command holds the task's lock.
    fn retry(&mut self, task: TaskId) -> Result<()>;
    /// Called once the worker has ended, while its pane is still open. This is where the policy
    /// launches a successor, or removes a finished helper.
    fn follow_up(&mut self, ended: &Task) -> Result<()>;
}

/// A policy's answer to [`HostPolicy::advise`].
pub enum Advice {
    /// Keep the worker for now.
    AskAgainIn(Duration),
    EndWorker,
}

#[derive(PartialEq)]
enum AgentProcess {
    Running,
    Quit,
}

impl Host<'_> {
    /// The time until the policy is to be asked again, or else until a helper's deadline. `None` if
    /// there is neither.
    pub(super) fn policy_pace(&self) -> Option<Duration> {
        let until_deadline = self.task.spec.helper.as_ref().map(|helper| {
            Duration::try_from(helper.deadline.duration_since(Timestamp::now())).unwrap_or_default()
        });
        self.ask_policy_at.map(|at| at.saturating_duration_since(Instant::now())).or(until_deadline)
    }

    /// Asks the policy for a decision, if the task needs one and it is time to ask. Returns the
    /// worker's exit if the policy wants it ended.
    pub(super) fn consult_policy(&mut self) -> Option<WorkerExit> {
        let needs_decision = self.task.awaits_quota()
            || self.task.needs_fresh_start()
            || self.task.is_finished_helper(Timestamp::now());
        if !needs_decision {
            self.ask_policy_at = None;
            return None;
        }
        if self.ask_policy_at.is_some_and(|at| at > Instant::now()) {
            return None;
        }
        match self.ask_policy(AgentProcess::Running) {
            Advice::AskAgainIn(pause) => {
                self.ask_policy_at = Some(Instant::now() + pause);
                None
            }
            Advice::EndWorker => Some(WorkerExit::Settled),
        }
    }

    /// Tells the policy of a turn that has just ended.
    pub(super) fn report_turn_end(&mut self) {
        if let Some(turn) = self.task.ended_turn()
            && self.reported_turn.replace(turn) != Some(turn)
            && let Err(error) = self.policy.after_turn(&self.ledger.dir, &self.task, turn)
        {
            tracing::warn!("cannot record the result of turn {turn}: {}", error.for_log());
        }
    }

    /// Tells the policy that the agent quit over a carried conversation, so that the next worker
    /// starts a new conversation. This can take several tries, because the command that launched
    /// the agent may hold the task's lock for a moment longer.
    pub(super) fn request_fresh_start(&mut self) {
        for _ in 0..FRESH_START_TRIES {
            let Advice::AskAgainIn(pause) = self.ask_policy(AgentProcess::Quit) else { return };
            std::thread::sleep(pause);
        }
    }

    /// Calls [`HostPolicy::advise`]. An error is logged, and becomes advice to ask again.
    fn ask_policy(&mut self, agent: AgentProcess) -> Advice {
        let agent_has_quit = agent == AgentProcess::Quit;
        self.policy.advise(self.task.id, agent_has_quit).unwrap_or_else(|error| {
            tracing::warn!("cannot decide how the worker goes on: {}", error.for_log());
            Advice::AskAgainIn(RETRY_AFTER_ERROR)
        })
    }
}
