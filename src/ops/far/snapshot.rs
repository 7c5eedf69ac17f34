//! Keeps the last snapshot of a far worktree: its files as a commit, with whatever the worker has not committed.

use fleet_model::{CommitId, Task};
use fleet_process::Environment;

use super::query::query;
use crate::error::Result;
use crate::git::Repo;
use crate::home::TaskDir;
use crate::machines::protocol::{Address, Query, Snapshot};
use crate::ops::context::Context;
use crate::system::files;

fn reference(task: &Task) -> String {
    format!("refs/fleet/far/{}/snapshot", task.id)
}

/// Has the link fetch a new snapshot, if the task has a copy.
pub fn refresh_snapshot(cx: &Context, task: &Task) -> Result<()> {
    let Some(address) = Address::of(task).filter(|_| task.far.copy.is_some()) else {
        return Ok(());
    };
    let last = stored_snapshot(&cx.ledger.task_dir(task));
    query(cx, &task.machine(), &Query::Snapshot { task: address, last }).map(drop)
}

pub fn stored_snapshot(dir: &TaskDir) -> Option<Snapshot> {
    serde_json::from_slice(&std::fs::read(dir.snapshot()).ok()?).ok()
}

/// The stored snapshot, unless it lacks a commit of the task's branch, which is at `head`.
pub fn last_snapshot(
    env: &Environment,
    dir: &TaskDir,
    task: &Task,
    head: &CommitId,
) -> Result<Option<Snapshot>> {
    let Some(snapshot) = stored_snapshot(dir) else { return Ok(None) };
    let is_current = snapshot.head == *head
        || Repo::new(&task.spec.repo, env).is_ancestor(head, &snapshot.head)?;
    Ok(is_current.then_some(snapshot))
}

/// Keeps a snapshot whose commits have been fetched.
pub fn store_snapshot(cx: &Context, task: &Task, snapshot: &Snapshot) -> Result<()> {
    Repo::new(&task.spec.repo, cx.env()).keep(&reference(task), &snapshot.commit)?;
    let json = serde_json::json!(snapshot).to_string();
    files::replace_atomically(&cx.ledger.task_dir(task).snapshot(), &json)
}

pub fn forget_snapshot(cx: &Context, task: &Task) -> Result<()> {
    let record = cx.ledger.task_dir(task).snapshot();
    if !record.exists() {
        return Ok(());
    }
    files::remove_tree(&record)?;
    Repo::new(&task.spec.repo, cx.env()).forget(&reference(task))
}
