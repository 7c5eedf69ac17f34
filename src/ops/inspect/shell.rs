//! Prepares for a person to work in a task's worktree.

use fleet_model::{Task, TaskKind};
use fleet_process::Environment;

use crate::error::{Code, Error, Result};
use crate::ops::context::Context;
use crate::ops::{worker, worktree};

/// Fails, and says why, unless the task has a worktree now.
pub fn ensure_has_worktree(task: &Task) -> Result<()> {
    let (name, branch) = (task.name(), &task.spec.branch);
    let (problem, hint) = match task.spec.kind() {
        TaskKind::NotStarted => ("has not started", "`fleet next` says what it waits for".into()),
        TaskKind::Headless => ("is a headless run", "it ran in the folder where it began".into()),
        _ if task.retirement().is_some() => {
            ("is retired", format!("to work on it again: fleet spawn --interactive --on {branch}"))
        }
        _ if task.is_far() => {
            let problem = format!("the worktree of {name} is on {}", task.machine());
            return Err(Error::new(Code::BadInput, problem)
                .hint(format!("`fleet shell {name}` goes there")));
        }
        _ if !task.spec.worktree.is_dir() => ("has lost its folder", "see `fleet doctor`".into()),
        _ => return Ok(()),
    };
    Err(Error::new(Code::BadInput, format!("{name} {problem}, so it has no worktree")).hint(hint))
}

/// The environment for the user's own commands in the task's worktree.
pub fn shell_environment(cx: &Context, task: &Task) -> Result<Environment> {
    ensure_has_worktree(task)?;
    worktree::put_back_if_left(&cx.ledger, task)?;
    worker::users_environment(cx, task)
}
