//! The locks that a repository has one of, and who holds them.

use fleet_model::{RepoPaths, Task};
use jiff::Timestamp;

use super::Context;
use super::identity::refuse_workers;
use crate::error::{Code, Error, IoContext, Result};
use crate::ledger::Ledger;
use crate::system::lock::{self, Lock};
use crate::system::time::clock;

pub fn lock_repo(ledger: &Ledger, repo: &RepoPaths) -> Result<Lock> {
    Lock::acquire(&ledger.dir.repo_lock(repo))
}

pub struct RunLock {
    _lock: Lock,
}

pub fn lock_run(cx: &Context) -> Result<RunLock> {
    lock_driver(cx, cx.ledger.dir.driver_lock(&cx.repo_paths()?))
}

fn lock_driver(cx: &Context, path: std::path::PathBuf) -> Result<RunLock> {
    loop {
        if let Some(lock) = Lock::try_acquire(&path)? {
            let command = &cx.caller.command;
            let who = format!(
                "process {}, `fleet {command}`, since {}",
                std::process::id(),
                clock(Timestamp::now())
            );
            std::fs::write(&path, who).at("write", &path)?;
            return Ok(RunLock { _lock: lock });
        }
        // Otherwise somebody was only looking.
        if lock::is_held(&path)? {
            let who = std::fs::read_to_string(&path).at("read", &path)?;
            return Err(Error::new(
                Code::Busy,
                format!("this repository has a driver already: {who}"),
            )
            .hint(
                "watch it with `fleet status`, or end it with Ctrl-C; its workers keep running",
            ));
        }
    }
}

pub fn is_driven(ledger: &Ledger, repo: &RepoPaths) -> Result<bool> {
    lock::is_held(&ledger.dir.driver_lock(repo))
}

pub fn lock_goal(cx: &Context) -> Result<RunLock> {
    refuse_workers(&cx.caller, "drive a goal")?;
    lock_driver(cx, cx.ledger.dir.goal_lock(&cx.repo_paths()?)).map_err(|error| {
        if error.code == Code::Busy {
            error.hint("see `fleet goal status`; `fleet goal abort` ends it")
        } else {
            error
        }
    })
}

pub fn goal_has_driver(ledger: &Ledger, advisor: &Task) -> Result<bool> {
    lock::is_held(&ledger.dir.goal_lock(&advisor.spec.repo))
}
