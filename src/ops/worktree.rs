//! What every worktree that fleet makes goes through: a task's, a reviewer's, and a scratch one.

use std::path::{Path, PathBuf};

use super::Fleet;
use crate::error::Result;
use crate::git::{Checkout, Repo, SharedSettings, UserCheckout};
use crate::relocation::Relocation;
use crate::system::files;
use fleet_model::{CommitId, RepoPaths};

/// What a new worktree takes from the user's checkout. It holds no connection, so a thread can use it.
pub(super) struct WorktreeSource {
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
        let may_have_changed = Checkout(worktree).populate(commit, &self.checkout, owner)?;
        let copied = Checkout(worktree).include_from(&self.checkout, &self.include)?;
        if !copied.is_empty() {
            relocation(&self.repo, self.main.clone(), &self.state, worktree)
                .copied_files(&copied)?;
        }
        Ok(may_have_changed)
    }
}

fn relocation(repo: &Repo, main: UserCheckout, state: &Path, worktree: &Path) -> Relocation {
    let checkouts = repo.linked_checkouts().into_iter().chain([main]).collect();
    Relocation::new(checkouts, worktree, vec![repo.git_dir.clone(), files::real_path(state)])
}

impl Fleet {
    pub(super) fn worktree_source(&self) -> Result<WorktreeSource> {
        self.worktree_source_with(self.project()?.include)
    }

    pub(super) fn worktree_source_with(&self, include: String) -> Result<WorktreeSource> {
        Ok(WorktreeSource {
            checkout: self.users_checkout()?.clone(),
            include,
            repo: self.repo()?.clone(),
            main: self.main_checkout()?.clone(),
            state: self.ledger.dir.0.clone(),
        })
    }

    /// Points at this worktree whatever points at another checkout of the repository.
    pub(super) fn relocation_to(&self, worktree: &Path) -> Result<Relocation> {
        Ok(relocation(self.repo()?, self.main_checkout()?.clone(), &self.ledger.dir.0, worktree))
    }

    /// Makes a worktree on no branch, which holds nobody's work.
    pub(super) fn add_scratch(
        &self,
        source: &WorktreeSource,
        dir: &Path,
        commit: &CommitId,
        owner: &Path,
    ) -> Result<()> {
        let repo = self.repo_paths()?;
        self.discard_checkout(&repo, dir)?;
        files::make_parent(dir)?;
        let lock = self.lock_repo(&repo)?;
        self.with_shared_settings(&repo, |settings| settings.remember())?;
        source.checkout.add_worktree(dir, None, commit, owner)?;
        drop(lock);
        source.fill(dir, commit, owner).map(drop)
    }

    /// Deletes a worktree, and every trace of it in the repository. Safe to repeat.
    pub(super) fn discard_checkout(&self, repo: &RepoPaths, path: &Path) -> Result<()> {
        files::remove_tree(path)?;
        let _lock = self.lock_repo(repo)?;
        self.with_shared_settings(repo, |settings| settings.mend(Some(path)))?;
        Repo::from(repo).forget_worktree(path)
    }

    /// Undoes what a command in a worktree has done to the user's hooks and configuration.
    pub(super) fn mend_shared_settings(&self, repo: &RepoPaths) -> Result<()> {
        let _lock = self.lock_repo(repo)?;
        self.with_shared_settings(repo, |settings| settings.mend(None))
    }

    /// The caller holds the repository's lock.
    pub(super) fn with_shared_settings(
        &self,
        repo: &RepoPaths,
        act: impl FnOnce(&SharedSettings) -> Result<()>,
    ) -> Result<()> {
        act(&SharedSettings {
            repo: &Repo::from(repo),
            copies: self.ledger.dir.shared_settings(repo),
            worktrees: &files::real_path(&self.home.worktrees),
        })
    }
}
