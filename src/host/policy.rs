//! A host knows nothing of profiles or git. Around set-up, at a usage limit and at an errand's end, it
//! asks its steward.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::Host;
use crate::error::Result;
use crate::log;
use fleet_model::{Task, TaskId, WorkerExit};

const FRESH_START_TRIES: u32 = 3;
const AFTER_TROUBLE: Duration = Duration::from_secs(10);

pub trait HostPolicy {
    /// Called before the task's set-up commands run.
    fn before_setup(&mut self, task: &Task) -> Result<()>;
    /// Called after them, also if one has failed. Returns what the person should be told.
    fn after_setup(&mut self, task: &Task) -> Result<Option<String>>;
    fn advise(&mut self, task: TaskId, agent_has_quit: bool) -> Result<Advice>;
    /// Called once the worker has ended, while its pane is still open.
    fn follow_up(&mut self, ended: &Task) -> Result<()>;
}

pub enum Advice {
    AskAgainIn(Duration),
    EndWorker,
}

impl Host<'_> {
    pub(super) fn policy_pace(&self) -> Option<Duration> {
        let until_deadline = self.task.spec.helper.as_ref().map(|helper| {
            Duration::try_from(helper.deadline.duration_since(Timestamp::now())).unwrap_or_default()
        });
        self.ask_policy_at.map(|at| at.saturating_duration_since(Instant::now())).or(until_deadline)
    }

    /// Returns how the worker is to end, if it is.
    pub(super) fn consult_policy(&mut self) -> Option<WorkerExit> {
        let task = &self.task;
        if !task.awaits_quota()
            && !task.needs_fresh_start()
            && !task.is_finished_helper(Timestamp::now())
        {
            self.ask_policy_at = None;
        } else if self.ask_policy_at.is_none_or(|at| at <= Instant::now()) {
            match self.ask_policy(false) {
                Advice::AskAgainIn(pause) => self.ask_policy_at = Some(Instant::now() + pause),
                Advice::EndWorker => return Some(WorkerExit::Settled),
            }
        }
        None
    }

    /// The command that launched the agent may hold the task's lock for a moment longer.
    pub(super) fn start_afresh(&mut self) {
        for _ in 0..FRESH_START_TRIES {
            let Advice::AskAgainIn(pause) = self.ask_policy(true) else { return };
            std::thread::sleep(pause);
        }
    }

    fn ask_policy(&mut self, agent_has_quit: bool) -> Advice {
        self.policy.advise(self.task.id, agent_has_quit).unwrap_or_else(|error| {
            tracing::warn!("cannot decide how the worker goes on: {}", log::describe(&error));
            Advice::AskAgainIn(AFTER_TROUBLE)
        })
    }
}
