//! What a host does with no command running: around set-up, at a usage limit, and for an aide that is done.

use std::time::Duration;

use jiff::Timestamp;

use super::Fleet;
use super::routing::Router;
use crate::error::Result;
use crate::git::UncommittedFiles;
use crate::host::{self, Advice};
use crate::system::lock::Lock;
use crate::system::{self, Environment};
use fleet_model::{Agent, Event, OnLimit, Task, TaskId};

/// Another profile may gain room, or be added, at any time.
const LOOK_EVERY: Duration = Duration::from_secs(60);
const WHILE_LOCKED: Duration = Duration::from_millis(500);

pub struct FleetPolicy {
    /// Taken on only when there is something to do.
    callers: Option<Environment>,
    handover: Option<Handover>,
    /// An aide's lock, from when it is told to leave.
    leaving: Option<Lock>,
    /// The worktree as it was before set-up.
    before_setup: UncommittedFiles,
}

struct Handover {
    task: TaskId,
    successor: Agent,
    may_carry: bool,
    lock: Lock,
}

impl FleetPolicy {
    pub fn for_caller(callers: Environment) -> Box<dyn host::HostPolicy> {
        Box::new(Self {
            callers: Some(callers),
            handover: None,
            leaving: None,
            before_setup: UncommittedFiles::default(),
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

impl host::HostPolicy for FleetPolicy {
    fn before_setup(&mut self, task: &Task) -> Result<()> {
        self.before_setup = self.fleet()?.before_setup(task)?;
        Ok(())
    }

    fn after_setup(&mut self, task: &Task) -> Result<Option<String>> {
        let restored = self.fleet()?.after_setup(task, &self.before_setup)?;
        let names = fleet_model::text::some_paths(&restored);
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
        if task.is_finished_helper(Timestamp::now()) {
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
            Some(lock) => return self.fleet()?.remove_helper(ended, &lock),
            None if ended.helpers.is_dismissed && self.handover.is_none() => {
                return self.fleet()?.recover_helper(ended);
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
            let router = self.users_config().and_then(|config| Router::for_handover(config, task));
            match router.and_then(|router| self.begin_handover(task, router)) {
                Ok((_, successor)) => return Ok(Ok(successor)),
                Err(error) => until = until.min(error.resets_at.unwrap_or(until)),
            }
        }
        Ok(Err(until.duration_since(now).unsigned_abs()))
    }
}
