//! Shows and measures a task's own changes, without what the task merged in from the base branch.

use std::fmt;
use std::path::PathBuf;

use fleet_model::text::counted;
use fleet_model::{CommitId, Phase, Task};
use fleet_process::Environment;

use super::baseline::inspect_work_in;
use crate::error::{Code, Error, Result};
use crate::git::{Checkout, DiffFormat, Repo};
use crate::home::StateDir;
use crate::ops::context::View;
use crate::ops::far;

/// A task's own changes.
pub struct Diff {
    /// The output of `git diff`, in which each of `untracked` is a new file.
    pub patch: Vec<u8>,
    /// The worker's files that have not been added to git.
    pub untracked: Vec<PathBuf>,
}

/// Returns the task's changes, including uncommitted changes and new files while the task has a
/// worktree. `options` are for `git diff`, such as `--stat`.
pub fn diff(env: &Environment, state: &StateDir, view: &View, options: &[&str]) -> Result<Diff> {
    diff_since(env, state, view, None, DiffFormat { options, paths: &[] })
}

/// As [`diff`], but from `since` if that is given.
pub fn diff_since(
    env: &Environment,
    state: &StateDir,
    view: &View,
    since: Option<CommitId>,
    format: DiffFormat,
) -> Result<Diff> {
    let task = &view.task;
    if let Some(head) = view.head.as_ref().filter(|_| task.is_far())
        && let Some(snapshot) = far::last_snapshot(env, &state.task(task.id), task, head)?
    {
        let repo = Repo::new(&task.spec.repo, env);
        let from = since.map_or_else(|| repo.fork_point(&task.spec, &snapshot.head), Ok)?;
        let untracked = snapshot.untracked.into_iter().map(PathBuf::from).collect();
        return Ok(Diff { patch: repo.diff_paths(&from, &snapshot.commit, format)?, untracked });
    }
    let untracked = match checkout_of(env, task) {
        Some(_) => inspect_work_in(env, &state.task(task.id), &task.spec)?.untracked,
        None => Vec::new(),
    };
    Ok(Diff { patch: compare(env, view, since, format, &untracked)?, untracked })
}

/// The task's worktree, while it has one. During a spawn, the worktree does not have all its files yet.
fn checkout_of<'a>(env: &'a Environment, task: &'a Task) -> Option<Checkout<'a>> {
    let is_there = task.phase == Phase::Active && task.spec.worktree.exists();
    is_there.then(|| Checkout::new(&task.spec.worktree, env))
}

/// Compares the worktree, or else the task's last commit, with `since`. By default that is the commit
/// where the task's own work starts.
fn compare(
    env: &Environment,
    view: &View,
    since: Option<CommitId>,
    format: DiffFormat,
    untracked: &[PathBuf],
) -> Result<Vec<u8>> {
    let spec = &view.task.spec;
    let repo = Repo::new(&spec.repo, env);
    if !spec.has_branch() {
        let (problem, hint) = match spec.headless {
            Some(_) => ("is a headless run, with no branch", "see `git diff`"),
            None => ("has not started, so it has no branch", "`fleet next` says what it waits for"),
        };
        return Err(Error::new(Code::BadInput, format!("{} {problem}", spec.name)).hint(hint));
    }
    let head = view.head.as_ref().ok_or_else(|| {
        Error::new(Code::Git, format!("the branch {} is gone", spec.branch))
            .hint("see `git reflog`")
    })?;
    let from = since.map_or_else(|| repo.fork_point(spec, head), Ok)?;
    match checkout_of(env, &view.task) {
        Some(checkout) => checkout.diff(&from, format, untracked),
        None => repo.diff_paths(&from, head, format),
    }
}

/// How many files a diff changes, and how many lines it adds and removes. Untracked files do not
/// count, and binary files add no lines.
#[derive(Debug, Clone, Copy)]
pub struct Size {
    pub files: usize,
    pub added: u64,
    pub removed: u64,
}

/// The size of the task's own changes.
pub fn size(env: &Environment, view: &View) -> Result<Size> {
    Ok(size_in(&compare(env, view, None, DiffFormat { options: &["--numstat"], paths: &[] }, &[])?))
}

/// The size of the changes between two commits.
pub fn size_between(repo: &Repo, from: &CommitId, to: &CommitId) -> Result<Size> {
    Ok(size_in(&repo.diff(from, to, &["--numstat"])?))
}

/// Sums the output of `git diff --numstat`, whose lines hold the added count, the removed count and
/// the path.
fn size_in(numstat: &[u8]) -> Size {
    let counts = String::from_utf8_lossy(numstat);
    let total = |column| {
        counts.lines().filter_map(|line| line.split('\t').nth(column)?.parse::<u64>().ok()).sum()
    };
    Size { files: counts.lines().count(), added: total(0), removed: total(1) }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "+{} -{} in {}", self.added, self.removed, counted(self.files, "file"))
    }
}
