//! The pool: worktrees that are checked out and set up before any task needs them.
//!
//! A task uses such a worktree where it is, because virtual environments and build caches hold absolute
//! paths. A worktree belongs to the pool while its `SpareDir` has one of two marks, and no task has it.
//! Marks change only under the repository's lock.

use std::path::{Path, PathBuf};

use fleet_model::RepoPaths;

use super::create::{WorktreeSource, discard_worktree};
use super::paths::spares_of;
use super::preparation::Preparation;
use crate::error::Result;
use crate::git::Repo;
use crate::home::SpareDir;
use crate::ops::context::{Context, lock_repo};
use crate::system::files;
use crate::system::lock::Lock;

/// The worktrees of the pool, oldest first. `_held` is the repository's lock.
fn members(cx: &Context, repo: &RepoPaths, _held: &Lock) -> Result<Vec<PathBuf>> {
    let mut members = Vec::new();
    for spare in spares_of(cx, repo).into_iter().filter(SpareDir::is_in_pool) {
        // A spawn records its task first, and may have been killed before it removed the mark.
        match cx.ledger.is_worktree_taken(&repo.git_dir, &spare.worktree())? {
            true => leave_pool(&spare.worktree())?,
            false => members.push(spare.worktree()),
        }
    }
    Ok(members)
}

/// The worktrees that a task can take, oldest first. `held` is the repository's lock.
pub fn pooled(
    cx: &Context,
    source: &WorktreeSource,
    repo: &RepoPaths,
    held: &Lock,
) -> Result<Vec<PathBuf>> {
    let sparse = source.checkout.sparse_patterns()?;
    let mut members = members(cx, repo, held)?;
    members.retain(|worktree| {
        SpareDir::of(worktree).ready().exists()
            && Repo::new(repo, cx.env()).owns_worktree(worktree)
            && Preparation::read(worktree).sparse == sparse
    });
    Ok(members)
}

/// Takes a worktree out of the pool, for a task that the ledger already shows with it.
pub fn leave_pool(worktree: &Path) -> Result<()> {
    files::remove_tree(&SpareDir::of(worktree).ready())
}

/// Deletes the pool's worktrees that are unfinished, damaged or out of date, and the oldest of any beyond its
/// size. Returns how many are left. `_held` is the pool's lock, so none is being prepared.
pub fn tidy_pool(
    cx: &Context,
    source: &WorktreeSource,
    repo: &RepoPaths,
    _held: &Lock,
) -> Result<usize> {
    let repo_lock = lock_repo(&cx.ledger, repo)?;
    let mut usable = pooled(cx, source, repo, &repo_lock)?;
    // A task that took one from before a change of the lock file would have to wait for the install.
    if let Some(newest) = usable.last().map(|worktree| Preparation::read(worktree)) {
        usable.retain(|worktree| Preparation::read(worktree).has_same_inputs(&newest));
    }
    let kept = &usable[usable.len().saturating_sub(source.pool)..];
    delete_all_but(cx, repo, kept, repo_lock).map(|()| kept.len())
}

/// Deletes every worktree of the pool. `_held` is the pool's lock.
pub fn empty_pool(cx: &Context, repo: &RepoPaths, _held: &Lock) -> Result<()> {
    delete_all_but(cx, repo, &[], lock_repo(&cx.ledger, repo)?)
}

fn delete_all_but(cx: &Context, repo: &RepoPaths, kept: &[PathBuf], repo_lock: Lock) -> Result<()> {
    let mut unwanted = members(cx, repo, &repo_lock)?;
    unwanted.retain(|worktree| !kept.contains(worktree));
    // With this mark no spawn takes them, and they are still deleted if this process is killed.
    for worktree in &unwanted {
        files::replace(&SpareDir::of(worktree).filling(), "")?;
        leave_pool(worktree)?;
    }
    drop(repo_lock);
    for worktree in &unwanted {
        discard_worktree(cx, repo, worktree)?;
        files::remove_tree(&SpareDir::of(worktree).0)?;
    }
    Ok(())
}
