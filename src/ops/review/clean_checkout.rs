//! Runs checks on a commit in a scratch worktree, and confirms a failure there in a fresh one.

use fleet_model::{Check, CommitId, Task};

use super::scratch::{CleanRun, Method, Reuse, Scratch, TaskCheck};
use crate::error::{Code, Result};
use crate::ops::context::Context;

/// Checks `commit` out, sets it up, runs `checks` and removes the checkout. The caller holds the task's
/// verify lock.
pub fn check_in_clean_checkout(
    cx: &Context,
    task: &Task,
    commit: &CommitId,
    checks: &[Check],
    method: Method,
) -> Result<CleanRun> {
    let checks = TaskCheck::all(task, checks);
    let test = |scratch: &Scratch, method| scratch.test(commit, &checks, method);
    confirming_failure(cx, task, commit, method, test, |run| !run.has_passed())
}

/// Calls `test` in a scratch worktree at `start`. If that had files from an earlier use and the result
/// `is_failure`, calls it again in a fresh one, which also serves as the second run of a failed check.
pub fn confirming_failure<T>(
    cx: &Context,
    task: &Task,
    start: &CommitId,
    method: Method,
    test: impl Fn(&Scratch, Method) -> Result<T>,
    is_failure: impl Fn(&T) -> bool,
) -> Result<T> {
    let result = Scratch::with(cx, task, start, Reuse::Allowed, |scratch| {
        let method = if scratch.is_reused { method.once() } else { method };
        match test(scratch, method) {
            // Git refuses to merge a file into a kept folder that has one of that name.
            Err(error) if scratch.is_reused && error.code == Code::Git => Ok(None),
            Ok(result) if scratch.is_reused && is_failure(&result) => Ok(None),
            result => result.map(Some),
        }
    })?;
    if let Some(result) = result {
        return Ok(result);
    }
    cx.caller.say(format!("{}: trying again in a fresh worktree", task.name()));
    Scratch::with(cx, task, start, Reuse::Forbidden, |scratch| test(scratch, method.once()))
}
