//! A task's own changes, without what it merged in from the base branch.

use std::path::PathBuf;

use fleet_model::CommitId;
use fleet_process::Environment;

use crate::error::{Code, Error, Result};
use crate::git::{Checkout, Repo};
use crate::ops::context::View;

pub struct Diff {
    pub patch: Vec<u8>,
    pub untracked: Vec<PathBuf>,
}

pub fn diff(env: &Environment, view: &View, format: &[&str]) -> Result<Diff> {
    let (patch, checkout) = compare(env, view, format)?;
    let inspection = checkout.map(|checkout| checkout.inspect()).transpose()?;
    Ok(Diff { patch, untracked: inspection.map(|it| it.untracked).unwrap_or_default() })
}

/// What git prints in that `format`, and the worktree if it was compared rather than the branch.
fn compare<'a>(
    env: &'a Environment,
    view: &'a View,
    format: &[&str],
) -> Result<(Vec<u8>, Option<Checkout<'a>>)> {
    let (spec, repo) = (&view.task.spec, Repo::new(&view.task.spec.repo, env));
    if !spec.has_branch() {
        let (what, hint) = match spec.headless {
            Some(_) => ("is a headless run, with", "see `git diff`"),
            None => ("has not started, so it has", "`fleet run` starts it"),
        };
        return Err(
            Error::new(Code::BadInput, format!("{} {what} no branch", spec.name)).hint(hint)
        );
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

/// In lines. Untracked and binary files do not count.
#[derive(Debug, Clone, Copy)]
pub struct Size {
    pub files: usize,
    pub added: u64,
    pub removed: u64,
}

pub fn size(env: &Environment, view: &View) -> Result<Size> {
    Ok(size_in(&compare(env, view, &["--numstat"])?.0))
}

pub fn size_between(repo: &Repo, from: &CommitId, to: &CommitId) -> Result<Size> {
    Ok(size_in(&repo.diff(from, to, &["--numstat"])?))
}

fn size_in(numstat: &[u8]) -> Size {
    let counts = String::from_utf8_lossy(numstat);
    let total = |column| {
        counts.lines().filter_map(|line| line.split('\t').nth(column)?.parse::<u64>().ok()).sum()
    };
    Size { files: counts.lines().count(), added: total(0), removed: total(1) }
}

impl std::fmt::Display for Size {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "+{} -{} in {}",
            self.added,
            self.removed,
            fleet_model::text::counted(self.files, "file")
        )
    }
}
