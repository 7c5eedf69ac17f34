//! A task's own changes, without what it merged in from the base branch.

use std::path::PathBuf;

use super::View;
use crate::error::{Code, Error, Result};
use crate::git::{Checkout, Repo};

pub struct Diff {
    pub patch: Vec<u8>,
    pub untracked: Vec<PathBuf>,
}

pub fn diff(view: &View, stat: bool) -> Result<Diff> {
    let (spec, repo) = (&view.task.spec, Repo::from(&view.task.spec.repo));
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
    let options = [if stat { "--stat" } else { "--patch" }];
    if view.task.retirement().is_some() || !spec.worktree.exists() {
        return Ok(Diff { patch: repo.diff(&from, head, &options)?, untracked: Vec::new() });
    }
    let checkout = Checkout(&spec.worktree);
    Ok(Diff { patch: checkout.diff(&from, &options)?, untracked: checkout.inspect()?.untracked })
}
