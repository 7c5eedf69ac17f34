//! Starts a machine's link when it is needed, and learns how that link is doing.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use fleet_model::{MachineName, Task};
use fleet_process::Process;
use serde::{Deserialize, Serialize};

use crate::error::{Code, Error, IoContext, Result};
use crate::home::{LinkDir, StateDir};
use crate::ops::context::Context;
use crate::system::{files, lock, processes, program};

/// How long after its start a link may hold up a command that only wants to look.
const CATCH_UP_TIME: Duration = Duration::from_secs(3);
/// How long a machine that did not answer is passed over for new tasks.
const PASSED_OVER_FOR: Duration = Duration::from_secs(60);
/// How often one command starts the same link before it takes the link for broken.
const MOST_STARTS: u32 = 5;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LinkStatus {
    Connecting,
    /// The ledger has all that had happened on the machine when the link connected.
    CaughtUp,
    Unreachable,
}

impl LinkStatus {
    pub fn write(self, dir: &LinkDir) -> Result<()> {
        files::replace_atomically(&dir.status(), &serde_json::json!(self).to_string())
    }

    /// Whether the link has written this status within the last `period`.
    fn is_recent(self, dir: &LinkDir, period: Duration) -> bool {
        let stored = std::fs::read(dir.status()).unwrap_or_default();
        let written = dir.status().metadata().and_then(|metadata| metadata.modified());
        serde_json::from_slice(&stored).is_ok_and(|status: Self| status == self)
            && written.is_ok_and(|at| at.elapsed().is_ok_and(|age| age < period))
    }
}

/// Starts the machine's link unless it is running, and returns whether it did.
fn ensure_link(cx: &Context, machine: &MachineName) -> Result<bool> {
    let dir = cx.ledger.dir.link(machine);
    if lock::is_held(&dir.lock())? {
        return Ok(false);
    }
    LinkStatus::Connecting.write(&dir)?;
    let link = Process::new(program::own_path()?, &cx.caller.portable_environment());
    let link = link.args(["link", machine.as_str()]).current_dir("/");
    processes::detach(link).cannot(format_args!("start the link to {machine}")).map(|()| true)
}

/// Keeps a link running while a command waits for it.
pub(super) struct LinkKeeper<'a> {
    cx: &'a Context,
    machine: &'a MachineName,
    /// How often the link has been started since it was last seen running.
    starts: u32,
    started_at: Option<Instant>,
}

impl<'a> LinkKeeper<'a> {
    pub fn new(cx: &'a Context, machine: &'a MachineName) -> Self {
        Self { cx, machine, starts: 0, started_at: None }
    }

    /// Starts the link if it is not running. Fails if it keeps ending.
    pub fn tend(&mut self) -> Result<()> {
        if self.started_at.is_some_and(|at| at.elapsed() < CATCH_UP_TIME) {
            return Ok(());
        }
        if !ensure_link(self.cx, self.machine)? {
            self.starts = 0;
            return Ok(());
        }
        (self.starts, self.started_at) = (self.starts + 1, Some(Instant::now()));
        if self.starts <= MOST_STARTS {
            return Ok(());
        }
        let log = self.cx.ledger.dir.link(self.machine).log();
        Err(Error::new(Code::Machine, format!("the link to {} keeps ending", self.machine))
            .hint(format!("see {}", log.display())))
    }
}

/// Starts the links that these tasks need, and returns the tasks as they are once those have caught up. The tasks
/// of a machine that takes too long for that are returned as unreachable.
pub fn catch_up(cx: &Context, mut tasks: Vec<Task>) -> Result<Vec<Task>> {
    let machines: BTreeSet<_> =
        tasks.iter().filter(|it| it.needs_link()).map(Task::machine).collect();
    let is_connecting = |machine: &MachineName, period| {
        LinkStatus::Connecting.is_recent(&cx.ledger.dir.link(machine), period)
    };
    for machine in &machines {
        ensure_link(cx, machine)?;
    }
    if !machines.iter().any(|machine| is_connecting(machine, Duration::MAX)) {
        return Ok(tasks);
    }
    let wake_pipe = cx.ledger.listen()?;
    while machines.iter().any(|machine| is_connecting(machine, CATCH_UP_TIME)) {
        wake_pipe.wait(Some(CATCH_UP_TIME / 30));
    }
    let late: Vec<_> = machines.iter().filter(|it| is_connecting(it, Duration::MAX)).collect();
    for task in tasks.iter_mut().filter(|task| task.needs_link()) {
        if let Some(current) = cx.ledger.try_task(task.id)? {
            *task = current;
        }
        if late.contains(&&task.machine()) {
            task.far.obstacle.get_or_insert_with(|| "it has not answered yet".into());
        }
    }
    Ok(tasks)
}

/// Whether the machine has just failed to answer.
pub fn recently_unreachable(state: &StateDir, machine: &MachineName) -> bool {
    LinkStatus::Unreachable.is_recent(&state.link(machine), PASSED_OVER_FOR)
}
