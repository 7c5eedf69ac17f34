//! Keeps the files of scratch worktrees and of helpers' worktrees from one use to the next, so that
//! builds there are incremental.
//!
//! Build output holds absolute paths, so such a worktree always has one of a few fixed paths. Between
//! uses its files are parked in its `SpareDir`, and git has no record of it. Each use therefore starts
//! with a new index and new settings, whatever the last one did to them.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use fleet_model::{RepoPaths, Task};

use super::create::discard_worktree;
use super::disposable::Disposable;
use super::paths::worktrees_dir;
use super::preparation::Preparation;
use super::refresh::build_folders;
use crate::error::{IoContext, Result};
use crate::git::Checkout;
use crate::home::{self, SpareDir};
use crate::ops::context::Context;
use crate::relocation;
use crate::system::files;
use crate::system::lock::Lock;

/// The fixed paths of one kind of worktree, in the order in which they are used.
fn paths_for(worktrees: &Path, kind: &str) -> impl Iterator<Item = PathBuf> {
    (1..).map(move |number| worktrees.join(format!(".{kind}-kept-{number}")))
}

/// Chooses a scratch worktree for the task, and claims it with the task's `scratch_link`. `_held` is the
/// repository's lock.
pub fn claim_scratch(cx: &Context, task: &Task, _held: &Lock) -> Result<PathBuf> {
    let worktrees = worktrees_dir(cx, &task.spec.repo);
    files::make_dir(&worktrees)?;
    let is_hidden = |path: &&PathBuf| {
        path.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"."))
    };
    let claimed: Vec<_> = files::children(&worktrees)
        .iter()
        .filter(is_hidden)
        .filter_map(|link| fs::read_link(link).ok())
        .collect();
    let is_free = |path: &PathBuf| !claimed.contains(path) && !files::is_present(path);
    let dir = paths_for(&worktrees, "merging").find(is_free).expect("there are endless paths");
    let link = scratch_link(cx, task);
    symlink(&dir, &link).at("create", &link)?;
    Ok(dir)
}

/// The link that is present while the task has a scratch worktree.
pub fn scratch_link(cx: &Context, task: &Task) -> PathBuf {
    match task.spec.is_in_users_worktree() {
        true => home::scratch_link(&worktrees_dir(cx, &task.spec.repo).join("adopted"), task.id),
        false => home::scratch_link(&task.spec.worktree, task.id),
    }
}

/// Chooses the path of a new helper's worktree. `_held` is the repository's lock.
pub fn path_for_helper(cx: &Context, repo: &RepoPaths, _held: &Lock) -> Result<PathBuf> {
    for path in paths_for(&worktrees_dir(cx, repo), "review") {
        if !files::is_present(&path) && !cx.ledger.is_worktree_taken(&repo.git_dir, &path)? {
            return Ok(path);
        }
    }
    unreachable!("there are endless paths")
}

/// Moves the parked files back into a worktree that git has just added. Returns whether there were any.
/// The caller holds the repository's lock.
pub fn unpark(worktree: &Path) -> Result<bool> {
    let spare = SpareDir::of(worktree);
    let parked = files::children(&spare.files());
    if parked.is_empty() {
        return files::remove_tree(&spare.0).map(|()| false);
    }
    for path in parked {
        let place = worktree.join(path.file_name().unwrap_or_default());
        fs::rename(&path, place).at("move", &path)?;
    }
    Ok(true)
}

/// Removes a worktree, but parks its files if any of them would save work next time. Safe to repeat.
pub fn park(cx: &Context, repo: &RepoPaths, worktree: &Path) -> Result<()> {
    let spare = SpareDir::of(worktree);
    if files::is_real_dir(worktree) {
        if is_worth_keeping(cx, worktree).unwrap_or(false) {
            files::remove_tree(&spare.files())?;
            files::remove_tree(&worktree.join(".git"))?;
            files::move_path(worktree, &spare.files())?;
        } else {
            files::remove_tree(&spare.0)?;
        }
    }
    discard_worktree(cx, repo, worktree)
}

fn is_worth_keeping(cx: &Context, worktree: &Path) -> Result<bool> {
    let preparation = Preparation::read(worktree);
    // A worktree with no record is at none of the fixed paths, or was never prepared.
    if preparation.commit.is_none() {
        return Ok(false);
    }
    if preparation.steps.iter().any(|step| step.outputs.is_some())
        || relocation::build_folder(&store_of(worktree)).exists()
    {
        return Ok(true);
    }
    let extra = Checkout::new(worktree, cx.env()).extra_paths()?;
    // The caller may be in another repository, or in none.
    let patterns = cx.config().or_else(|_| cx.users_config())?.disposable;
    Ok(!build_folders(&Disposable::new(&patterns)?, worktree, &extra).is_empty())
}

/// Removes the files that pointed the last use's environment at a scratch worktree, apart from its build
/// output.
pub fn clear_store(worktree: &Path) -> Result<()> {
    let store = store_of(worktree);
    let mut unwanted = files::children(&store);
    unwanted.retain(|path| *path != relocation::build_folder(&store));
    unwanted.iter().try_for_each(|path| files::remove_tree(path))
}

fn store_of(worktree: &Path) -> PathBuf {
    home::relocation_store(&SpareDir::of(worktree).0, worktree)
}
