//! What a host does with no command running: around set-up, at a usage limit, and for an aide that is done.

use std::time::Duration;

use jiff::Timestamp;

use super::Fleet;
use super::routing::Router;
use crate::error::Result;
use crate::git::Dirt;
use crate::host::{self, Advice};
use crate::model::{Agent, Event, OnLimit, Task, TaskId};
use crate::system::lock::Lock;
use crate::system::{self, Environment};

/// Another profile may gain room, or be added, at any time.
const LOOK_EVERY: Duration = Duration::from_secs(60);
const WHILE_LOCKED: Duration = Duration::from_millis(500);

pub struct Steward {
    /// Taken on only when there is something to do.
    callers: Option<Environment>,
    handover: Option<Handover>,
    /// An aide's lock, from when it is told to leave.
    leaving: Option<Lock>,
    /// The worktree as it was before set-up.
    before_setup: Dirt,
}

struct Handover {
    task: TaskId,
    successor: Agent,
    may_carry: bool,
    lock: Lock,
}

impl Steward {
    pub fn hire(callers: Environment) -> Box<dyn host::Steward> {
        Box::new(Self {
            callers: Some(callers),
            handover: None,
            leaving: None,
            before_setup: Dirt::default(),
        })
    }

    /// Acts as the command that spawned the task would have.
    fn fleet(&mut self) -> Result<Fleet> {
        if let Some(callers) = self.callers.take() {
            // SAFETY: a host has one thread.
            unsafe { system::adopt_environment(callers) };
        }
        Fleet::open(|_| {})
    }
}

impl host::Steward for Steward {
    fn before_setup(&mut self, task: &Task) -> Result<()> {
        self.before_setup = self.fleet()?.before_setup(task)?;
        Ok(())
    }

    fn after_setup(&mut self, task: &Task) -> Result<Option<String>> {
        let restored = self.fleet()?.after_setup(task, &self.before_setup)?;
        let names = crate::text::some_paths(&restored);
        Ok((!restored.is_empty())
            .then(|| format!("Set-up rewrote tracked files, which fleet has put back: {names}")))
    }

    fn advise(&mut self, task: TaskId, agent_has_quit: bool) -> Result<Advice> {
        let fleet = self.fleet()?;
        // Whoever holds the lock may be waiting for this host.
        let Some(lock) = Lock::try_acquire(&fleet.ledger.dir.task(task).operation_lock())? else {
            return Ok(Advice::AskAgainIn(WHILE_LOCKED));
        };
        let task = fleet.ledger.task(task)?;
        if task.is_due_to_leave(Timestamp::now()) {
            fleet.enforce_deadline(&task)?;
            self.leaving = Some(lock);
            return Ok(Advice::EndWorker);
        }
        let (successor, may_carry) = if agent_has_quit || task.needs_fresh_start() {
            fleet
                .ledger
                .record(task.id, Event::HandingOver(task.spec.agent.profile.name.clone()))?;
            (task.spec.agent.clone(), false)
        } else {
            match fleet.outlast_limit(&task)? {
                Ok(successor) => (successor, true),
                Err(pause) => return Ok(Advice::AskAgainIn(pause.min(LOOK_EVERY))),
            }
        };
        self.handover = Some(Handover { task: task.id, successor, may_carry, lock });
        Ok(Advice::EndWorker)
    }

    fn follow_up(&mut self, ended: &Task) -> Result<()> {
        match self.leaving.take() {
            Some(lock) => return self.fleet()?.clear_away(ended, &lock),
            None if ended.is_dismissed && self.handover.is_none() => {
                return self.fleet()?.recover_aide(ended);
            }
            None => {}
        }
        let Some(Handover { task, successor, may_carry, lock }) = self.handover.take() else {
            return Ok(());
        };
        let fleet = self.fleet()?;
        fleet.finish_handover(fleet.ledger.task(task)?, successor, may_carry, &lock).map(drop)
    }
}

impl Fleet {
    /// The successor, or how long to wait. After the reset, the worker is told to go on.
    fn outlast_limit(&self, task: &Task) -> Result<std::result::Result<Agent, Duration>> {
        let (agent, now) = (&task.spec.agent, Timestamp::now());
        if !task.awaits_quota() {
            return Ok(Err(WHILE_LOCKED));
        }
        let Some(mut until) =
            self.ledger.account(&agent.profile.account)?.limited_until(agent.model.as_deref(), now)
        else {
            return self.queue_restart_note(task, false).map(|_| Err(WHILE_LOCKED));
        };
        if task.spec.on_limit == OnLimit::Handover {
            // Whatever keeps it from another profile, its own will reset.
            let router = self.users_config().and_then(|config| Router::onward(config, task));
            match router.and_then(|router| self.begin_handover(task, router)) {
                Ok((_, successor)) => return Ok(Ok(successor)),
                Err(error) => until = until.min(error.resets_at.unwrap_or(until)),
            }
        }
        Ok(Err(until.duration_since(now).unsigned_abs()))
    }
}
