//! Creates, fills and deletes worktrees. These steps are the same for a task's worktree, a helper's
//! worktree and a scratch worktree.

use std::path::{Path, PathBuf};

use fleet_model::{CommitId, RepoPaths};

use crate::error::Result;
use crate::git::{Checkout, Repo, SharedSettings, UserCheckout};
use crate::ops::context::{Context, lock_repo};
use crate::relocation::Relocation;
use crate::system::files;

/// What a new worktree takes from the user's checkout. Unlike a `Context`, this holds no ledger
/// connection, so another thread can use it.
pub struct WorktreeSource {
    /// The checkout that untracked hooks and included files are copied from.
    pub checkout: UserCheckout,
    /// The text of `.worktreeinclude`, which names the ignored files to copy.
    pub include: String,
    repo: Repo,
    main: UserCheckout,
    state_dir: PathBuf,
}

impl WorktreeSource {
    /// Checks `commit` out in a worktree that has just been added, and copies the included files.
    /// Returns whether a git hook may have changed the worktree's files.
    ///
    /// `owner` marks git's processes, so that recovery can end them if this process is killed.
    pub fn fill(&self, worktree: &Path, commit: &CommitId, owner: &Path) -> Result<bool> {
        let checkout = Checkout::new(worktree, self.repo.env());
        let hook_may_have_run = checkout.populate(commit, &self.checkout, owner)?;
        let copied = checkout.include_from(&self.checkout, &self.include)?;
        if !copied.is_empty() {
            relocation(&self.repo, self.main.clone(), &self.state_dir, worktree)
                .relocate_copied_files(&copied)?;
        }
        Ok(hook_may_have_run)
    }
}

/// The source for new worktrees in the caller's repository.
pub fn worktree_source(cx: &Context) -> Result<WorktreeSource> {
    worktree_source_with(cx, cx.project()?.include)
}

/// As `worktree_source`, with `include` in place of the repository's `.worktreeinclude`.
pub fn worktree_source_with(cx: &Context, include: String) -> Result<WorktreeSource> {
    Ok(WorktreeSource {
        checkout: cx.users_checkout()?.clone(),
        include,
        repo: cx.repo()?.clone(),
        main: cx.main_checkout()?.clone(),
        state_dir: cx.ledger.dir.0.clone(),
    })
}

/// Returns a `Relocation`, which rewrites paths into the repository's other checkouts so that they
/// lead into `worktree`.
pub fn relocation_to(cx: &Context, worktree: &Path) -> Result<Relocation> {
    Ok(relocation(cx.repo()?, cx.main_checkout()?.clone(), &cx.ledger.dir.0, worktree))
}

fn relocation(repo: &Repo, main: UserCheckout, state_dir: &Path, worktree: &Path) -> Relocation {
    let checkouts = repo.linked_checkouts().into_iter().chain([main]).collect();
    Relocation::new(
        checkouts,
        worktree,
        vec![repo.git_dir.clone(), files::real_path(state_dir)],
        repo.env(),
    )
}

/// Makes a temporary worktree at `dir`, with `commit` checked out on no branch. A scratch worktree
/// holds nobody's work, so whatever was at `dir` is deleted first.
pub fn add_scratch(
    cx: &Context,
    source: &WorktreeSource,
    dir: &Path,
    commit: &CommitId,
    owner: &Path,
) -> Result<()> {
    let repo = cx.repo_paths()?;
    discard_worktree(cx, &repo, dir)?;
    files::make_parent(dir)?;
    let lock = lock_repo(&cx.ledger, &repo)?;
    with_shared_settings(cx, &repo, |settings| settings.save_copies())?;
    source.checkout.add_worktree(dir, None, commit, owner)?;
    drop(lock);
    source.fill(dir, commit, owner).map(drop)
}

/// Deletes a worktree, and every trace of it in the repository. Safe to repeat.
pub fn discard_worktree(cx: &Context, repo: &RepoPaths, path: &Path) -> Result<()> {
    files::remove_tree(path)?;
    let _lock = lock_repo(&cx.ledger, repo)?;
    with_shared_settings(cx, repo, |settings| settings.restore(Some(path)))?;
    Repo::new(repo, cx.env()).forget_worktree(path)
}

/// Undoes what a command in a worktree has done to the user's hooks and configuration.
pub fn restore_shared_settings(cx: &Context, repo: &RepoPaths) -> Result<()> {
    let _lock = lock_repo(&cx.ledger, repo)?;
    with_shared_settings(cx, repo, |settings| settings.restore(None))
}

/// Calls `act` with the git hooks and configuration that all of the repository's worktrees share.
/// To change them or fleet's copies, the caller must hold the repository's lock.
pub fn with_shared_settings<T>(
    cx: &Context,
    repo: &RepoPaths,
    act: impl FnOnce(&SharedSettings) -> Result<T>,
) -> Result<T> {
    act(&SharedSettings {
        repo: &Repo::new(repo, cx.env()),
        copies: cx.ledger.dir.shared_settings(repo),
        worktrees: &files::real_path(&cx.home.worktrees),
    })
}
