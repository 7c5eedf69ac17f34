//! What a host does with no command running: around set-up, at a usage limit, and for an aide that is done.

use crate::log;
use crate::ops::context::Caller;
use crate::ops::recovery::{recover_helper, remove_helper};
use crate::ops::worktree::{after_setup, before_setup};
use std::time::Duration;

use fleet_model::{Agent, Event, OnLimit, Task, TaskId};
use fleet_process::Environment;
use jiff::Timestamp;

use super::handover::{begin_handover, finish_handover};
use super::resume::queue_restart_note;
use crate::error::Result;
use crate::git::UncommittedFiles;
use crate::host::{self, Advice};
use crate::ops::accounts::Router;
use crate::ops::context::Context;
use crate::ops::recovery;
use crate::system::lock::Lock;

/// Another profile may gain room, or be added, at any time.
const LOOK_EVERY: Duration = Duration::from_secs(60);

const WHILE_LOCKED: Duration = Duration::from_millis(500);

pub struct FleetPolicy {
    /// The command that launched the worker, for which the policy goes on acting.
    caller: Caller,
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
    pub fn for_caller(task: &Task, callers: Environment) -> Box<dyn host::HostPolicy> {
        Box::new(Self {
            caller: Caller::unattended(task.spec.folder(), callers),
            handover: None,
            leaving: None,
            before_setup: UncommittedFiles::default(),
        })
    }

    fn context(&self) -> Result<Context> {
        Context::open(self.caller.clone())
    }
}

impl host::HostPolicy for FleetPolicy {
    fn before_setup(&mut self, task: &Task) -> Result<()> {
        self.before_setup = before_setup(&self.context()?, task)?;
        Ok(())
    }

    fn after_setup(&mut self, task: &Task) -> Result<Option<String>> {
        let restored = after_setup(&self.context()?, task, &self.before_setup)?;
        let names = fleet_model::text::some_paths(&restored);
        Ok((!restored.is_empty())
            .then(|| format!("Set-up rewrote tracked files, which fleet has put back: {names}")))
    }

    fn advise(&mut self, task: TaskId, agent_has_quit: bool) -> Result<Advice> {
        let cx = self.context()?;
        // Whoever holds the lock may be waiting for this host.
        let Some(lock) = Lock::try_acquire(&cx.ledger.dir.task(task).operation_lock())? else {
            return Ok(Advice::AskAgainIn(WHILE_LOCKED));
        };
        let task = cx.ledger.task(task)?;
        if task.is_finished_helper(Timestamp::now()) {
            recovery::enforce_deadline(&cx.ledger, &task)?;
            self.leaving = Some(lock);
            return Ok(Advice::EndWorker);
        }
        let (successor, may_carry) = if agent_has_quit || task.needs_fresh_start() {
            tracing::warn!(
                "the agent refused the conversation that was carried over, so it starts afresh"
            );
            cx.ledger.record(task.id, Event::HandingOver(task.spec.agent.profile.name.clone()))?;
            (task.spec.agent.clone(), false)
        } else {
            match outlast_limit(&cx, &task)? {
                Ok(successor) => (successor, true),
                Err(pause) => return Ok(Advice::AskAgainIn(pause.min(LOOK_EVERY))),
            }
        };
        self.handover = Some(Handover { task: task.id, successor, may_carry, lock });
        Ok(Advice::EndWorker)
    }

    fn follow_up(&mut self, ended: &Task) -> Result<()> {
        match self.leaving.take() {
            Some(lock) => return remove_helper(&self.context()?, ended, &lock),
            None if ended.helpers.is_dismissed && self.handover.is_none() => {
                return recover_helper(&self.context()?, ended);
            }
            None => {}
        }
        let Some(Handover { task, successor, may_carry, lock }) = self.handover.take() else {
            return Ok(());
        };
        let cx = self.context()?;
        finish_handover(&cx, cx.ledger.task(task)?, successor, may_carry, &lock).map(drop)
    }
}

/// The successor, or how long to wait. After the reset, the worker is told to go on.
fn outlast_limit(cx: &Context, task: &Task) -> Result<std::result::Result<Agent, Duration>> {
    let (agent, now) = (&task.spec.agent, Timestamp::now());
    if !task.awaits_quota() {
        return Ok(Err(WHILE_LOCKED));
    }
    let Some(mut until) =
        cx.ledger.account(&agent.profile.account)?.limited_until(agent.model.as_deref(), now)
    else {
        tracing::info!("the usage limit has reset, so the worker is told to go on");
        return queue_restart_note(&cx.ledger, task, false).map(|_| Err(WHILE_LOCKED));
    };
    tracing::info!("the profile {} is at its usage limit until {until:.0}", agent.profile.name);
    if task.spec.on_limit == OnLimit::Handover {
        // Whatever keeps it from another profile, its own will reset.
        let router =
            cx.users_config().and_then(|config| Router::for_handover(config, task, cx.env()));
        match router.and_then(|router| begin_handover(cx, task, router)) {
            Ok((_, successor)) => return Ok(Ok(successor)),
            Err(error) => {
                tracing::warn!(
                    "cannot hand over, so the task waits for a reset: {}",
                    log::describe(&error)
                );
                until = until.min(error.resets_at.unwrap_or(until));
            }
        }
    }
    Ok(Err(until.duration_since(now).unsigned_abs()))
}
