//! What every worktree that fleet makes goes through: a task's, a reviewer's, and a scratch one.

use std::path::{Path, PathBuf};

use fleet_model::{CommitId, RepoPaths};

use crate::error::Result;
use crate::git::{Checkout, Repo, SharedSettings, UserCheckout};
use crate::ops::context::{Context, lock_repo};
use crate::relocation::Relocation;
use crate::system::files;

/// What a new worktree takes from the user's checkout. It holds no connection, so a thread can use it.
pub struct WorktreeSource {
    pub checkout: UserCheckout,
    /// The text of `.worktreeinclude`.
    pub include: String,
    repo: Repo,
    main: UserCheckout,
    state: PathBuf,
}

impl WorktreeSource {
    /// Fills a worktree that has been added. Returns whether a hook may have changed its files.
    pub fn fill(&self, worktree: &Path, commit: &CommitId, owner: &Path) -> Result<bool> {
        let may_have_changed =
            Checkout::new(worktree, self.repo.env()).populate(commit, &self.checkout, owner)?;
        let copied =
            Checkout::new(worktree, self.repo.env()).include_from(&self.checkout, &self.include)?;
        if !copied.is_empty() {
            relocation(&self.repo, self.main.clone(), &self.state, worktree)
                .copied_files(&copied)?;
        }
        Ok(may_have_changed)
    }
}

fn relocation(repo: &Repo, main: UserCheckout, state: &Path, worktree: &Path) -> Relocation {
    let checkouts = repo.linked_checkouts().into_iter().chain([main]).collect();
    Relocation::new(
        checkouts,
        worktree,
        vec![repo.git_dir.clone(), files::real_path(state)],
        repo.env(),
    )
}

pub fn worktree_source(cx: &Context) -> Result<WorktreeSource> {
    worktree_source_with(cx, cx.project()?.include)
}

pub fn worktree_source_with(cx: &Context, include: String) -> Result<WorktreeSource> {
    Ok(WorktreeSource {
        checkout: cx.users_checkout()?.clone(),
        include,
        repo: cx.repo()?.clone(),
        main: cx.main_checkout()?.clone(),
        state: cx.ledger.dir.0.clone(),
    })
}

/// Points at this worktree whatever points at another checkout of the repository.
pub fn relocation_to(cx: &Context, worktree: &Path) -> Result<Relocation> {
    Ok(relocation(cx.repo()?, cx.main_checkout()?.clone(), &cx.ledger.dir.0, worktree))
}

/// Makes a worktree on no branch, which holds nobody's work.
pub fn add_scratch(
    cx: &Context,
    source: &WorktreeSource,
    dir: &Path,
    commit: &CommitId,
    owner: &Path,
) -> Result<()> {
    let repo = cx.repo_paths()?;
    discard_checkout(cx, &repo, dir)?;
    files::make_parent(dir)?;
    let lock = lock_repo(&cx.ledger, &repo)?;
    with_shared_settings(cx, &repo, |settings| settings.remember())?;
    source.checkout.add_worktree(dir, None, commit, owner)?;
    drop(lock);
    source.fill(dir, commit, owner).map(drop)
}

/// Deletes a worktree, and every trace of it in the repository. Safe to repeat.
pub fn discard_checkout(cx: &Context, repo: &RepoPaths, path: &Path) -> Result<()> {
    files::remove_tree(path)?;
    let _lock = lock_repo(&cx.ledger, repo)?;
    with_shared_settings(cx, repo, |settings| settings.mend(Some(path)))?;
    Repo::new(repo, cx.env()).forget_worktree(path)
}

/// Undoes what a command in a worktree has done to the user's hooks and configuration.
pub fn mend_shared_settings(cx: &Context, repo: &RepoPaths) -> Result<()> {
    let _lock = lock_repo(&cx.ledger, repo)?;
    with_shared_settings(cx, repo, |settings| settings.mend(None))
}

/// The caller holds the repository's lock.
pub fn with_shared_settings(
    cx: &Context,
    repo: &RepoPaths,
    act: impl FnOnce(&SharedSettings) -> Result<()>,
) -> Result<()> {
    act(&SharedSettings {
        repo: &Repo::new(repo, cx.env()),
        copies: cx.ledger.dir.shared_settings(repo),
        worktrees: &files::real_path(&cx.home.worktrees),
    })
}
