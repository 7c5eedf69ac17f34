//! What fleet does before and after a task's set-up commands, so that their effects are not
//! mistaken for the worker's changes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use fleet_model::{Spec, Task};
use fleet_process::Environment;

use super::baseline::Baseline;
use super::create::{restore_shared_settings, with_shared_settings};
use super::disposable::Disposable;
use super::preparation::Preparation;
use crate::config::Config;
use crate::error::Result;
use crate::git::{Checkout, Repo, UncommittedFiles};
use crate::home::SpareDir;
use crate::ops::context::{Context, lock_repo};
use crate::system::files;

/// Saves the user's git hooks and configuration, which set-up may overwrite. Returns the worktree's
/// uncommitted files, for `after_setup` to compare with.
pub fn before_setup(cx: &Context, task: &Task) -> Result<UncommittedFiles> {
    let lock = lock_repo(&cx.ledger, &task.spec.repo)?;
    with_shared_settings(cx, &task.spec.repo, |settings| settings.save_copies())?;
    drop(lock);
    let mut found = Checkout::new(&task.spec.worktree, cx.env()).uncommitted_files()?;
    // What set-up wrote before the task took the worktree counts as if it were written now.
    let preparation = Preparation::read(&task.spec.worktree);
    found.untracked.retain(|path, _| !preparation.is_output(path));
    Ok(found)
}

/// Adds what set-up has left to the task's baseline, and restores the tracked files that set-up
/// rewrote, because the worker's `git add .` would commit them. Returns the restored files.
pub fn after_setup(cx: &Context, task: &Task, before: &UncommittedFiles) -> Result<Vec<PathBuf>> {
    let spec = &task.spec;
    let checkout = Checkout::new(&spec.worktree, cx.env());
    let repo = Repo::new(&spec.repo, cx.env());
    restore_shared_settings(cx, &spec.repo)?;
    let mut after = checkout.uncommitted_files()?;
    if ignore_dependency_folders(cx.env(), &spec.worktree, &after.created_since(before))? {
        after = checkout.uncommitted_files()?;
    }
    forget_preparation(spec)?;
    let found = checkout.inspect()?;
    let mut rewritten = after.changed_since(before);
    let mut baseline = Baseline::read(&cx.ledger.task_dir(task));
    if task.session.turn.is_none() {
        // No worker has had a turn yet, so no file can be a worker's.
        baseline.add_uncommitted(&spec.worktree, &found);
        baseline.git_settings = Some(with_shared_settings(cx, &spec.repo, |it| Ok(it.snapshot()))?);
    } else {
        baseline.add(&spec.worktree, rewritten.iter().chain(&after.created_since(before)));
    }
    baseline.add_ignored(&found);
    baseline.exclude_lines = Some(repo.exclude_lines());
    baseline.write(&cx.ledger.task_dir(task))?;

    // A file that had edits before set-up also holds somebody's work, so it is not restored.
    rewritten.retain(|path| !before.changed.contains_key(path));
    if let Some(head) = &found.head {
        checkout.unstage(&rewritten)?;
        repo.differences_among(&spec.worktree, head, &rewritten)?.restore(None)?;
    }
    Ok(rewritten)
}

/// Deletes the record of how a worktree from the pool was set up, which holds only until the task has used it. A
/// helper's record stays, since its worktree is used again.
pub fn forget_preparation(spec: &Spec) -> Result<()> {
    if spec.helper.is_some() || !spec.has_branch() || spec.is_in_users_worktree() {
        return Ok(());
    }
    files::remove_tree(&SpareDir::of(&spec.worktree).0)
}

/// Records git's shared hooks and configuration as they are now, before a worker begins a job.
pub fn remember_git_settings(cx: &Context, task: &Task) -> Result<()> {
    let dir = cx.ledger.task_dir(task);
    let mut baseline = Baseline::read(&dir);
    baseline.git_settings =
        Some(with_shared_settings(cx, &task.spec.repo, |it| Ok(it.snapshot()))?);
    baseline.write(&dir)
}

/// Makes git ignore each new folder of installed dependencies that the project's own rules miss.
/// Returns whether there were any.
fn ignore_dependency_folders(
    env: &Environment,
    worktree: &Path,
    created: &[PathBuf],
) -> Result<bool> {
    let disposable = Disposable::new(&Config::default().disposable)?;
    let folders: BTreeSet<_> =
        created.iter().filter_map(|path| disposable.outermost_folder(path)).collect();
    for folder in &folders {
        let rules = worktree.join(folder).join(".gitignore");
        if !files::is_present(&rules) && !Checkout::new(worktree, env).tracks(folder)? {
            files::replace(&rules, "*\n")?;
        }
    }
    Ok(!folders.is_empty())
}
