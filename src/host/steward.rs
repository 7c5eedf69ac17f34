//! A host knows nothing of profiles or git. Around set-up, at a usage limit and at an errand's end, it
//! asks its steward.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::{Host, log};
use crate::error::Result;
use crate::model::{Exit, Task, TaskId};

const FRESH_START_TRIES: u32 = 3;
const AFTER_TROUBLE: Duration = Duration::from_secs(10);

pub trait Steward {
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
    pub(super) fn steward_pace(&self) -> Option<Duration> {
        let until_deadline = self.task.spec.aide.as_ref().map(|aide| {
            Duration::try_from(aide.deadline.duration_since(Timestamp::now())).unwrap_or_default()
        });
        self.ask_steward_at
            .map(|at| at.saturating_duration_since(Instant::now()))
            .or(until_deadline)
    }

    /// Returns how the worker is to end, if it is.
    pub(super) fn consult_steward(&mut self) -> Option<Exit> {
        let task = &self.task;
        if !task.awaits_quota()
            && !task.needs_fresh_start()
            && !task.is_due_to_leave(Timestamp::now())
        {
            self.ask_steward_at = None;
        } else if self.ask_steward_at.is_none_or(|at| at <= Instant::now()) {
            match self.ask_steward(false) {
                Advice::AskAgainIn(pause) => self.ask_steward_at = Some(Instant::now() + pause),
                Advice::EndWorker => return Some(Exit::Settled),
            }
        }
        None
    }

    /// The command that launched the agent may hold the task's lock for a moment longer.
    pub(super) fn start_afresh(&mut self) {
        for _ in 0..FRESH_START_TRIES {
            let Advice::AskAgainIn(pause) = self.ask_steward(true) else { return };
            std::thread::sleep(pause);
        }
    }

    fn ask_steward(&mut self, agent_has_quit: bool) -> Advice {
        self.steward.advise(self.task.id, agent_has_quit).unwrap_or_else(|error| {
            log(&self.dir, &error);
            Advice::AskAgainIn(AFTER_TROUBLE)
        })
    }
}
