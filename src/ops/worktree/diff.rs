//! Shows and measures a task's own changes, without what the task merged in from the base branch.

use std::fmt;
use std::path::PathBuf;

use fleet_model::CommitId;
use fleet_model::text::counted;
use fleet_process::Environment;

use crate::error::{Code, Error, Result};
use crate::git::{Checkout, Repo};
use crate::ops::context::View;

/// A task's own changes.
pub struct Diff {
    /// The output of `git diff`.
    pub patch: Vec<u8>,
    /// The worktree's untracked files, which `git diff` leaves out.
    pub untracked: Vec<PathBuf>,
}

/// Returns the task's changes, including uncommitted changes while the task has a worktree.
/// `format` holds options for `git diff`, such as `--stat`.
pub fn diff(env: &Environment, view: &View, format: &[&str]) -> Result<Diff> {
    let (patch, checkout) = compare(env, view, format)?;
    let untracked = match checkout {
        Some(checkout) => checkout.inspect()?.untracked,
        None => Vec::new(),
    };
    Ok(Diff { patch, untracked })
}

/// Runs `git diff` from the commit where the task's own work starts. Returns git's output and the
/// worktree that was compared, or `None` if the worktree is gone and HEAD was compared instead.
fn compare<'a>(
    env: &'a Environment,
    view: &'a View,
    format: &[&str],
) -> Result<(Vec<u8>, Option<Checkout<'a>>)> {
    let spec = &view.task.spec;
    let repo = Repo::new(&spec.repo, env);
    if !spec.has_branch() {
        let (problem, hint) = match spec.headless {
            Some(_) => ("is a headless run, with no branch", "see `git diff`"),
            None => ("has not started, so it has no branch", "`fleet run` starts it"),
        };
        return Err(Error::new(Code::BadInput, format!("{} {problem}", spec.name)).hint(hint));
    }
    let head = view.head.as_ref().ok_or_else(|| {
        Error::new(Code::Git, format!("the branch {} is gone", spec.branch))
            .hint("see `git reflog`")
    })?;
    let from = repo.fork_point(spec, head)?;

    if view.task.retirement().is_some() || !spec.worktree.exists() {
        return Ok((repo.diff(&from, head, format)?, None));
    }
    let checkout = Checkout::new(&spec.worktree, env);
    Ok((checkout.diff(&from, format)?, Some(checkout)))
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
    Ok(size_in(&compare(env, view, &["--numstat"])?.0))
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
