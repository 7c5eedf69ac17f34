//! Creates, fills and deletes worktrees. These steps are the same for a task's worktree, a helper's
//! worktree and a scratch worktree.

use std::path::{Path, PathBuf};

use fleet_model::{CommitId, RepoPaths};
use fleet_process::Environment;

use super::disposable::Disposable;
use crate::config::{Config, Project, SetupEntry};
use crate::error::Result;
use crate::git::{Checkout, CheckoutSettings, Repo, SharedSettings, UserCheckout};
use crate::ops::context::{Context, lock_repo};
use crate::relocation::Relocation;
use crate::system::files;
use crate::system::lock::Lock;

/// What a new worktree takes from the user's checkout. Unlike a `Context`, this holds no ledger
/// connection, so another thread can use it.
pub struct WorktreeSource {
    /// The checkout that untracked hooks and included files are copied from.
    pub checkout: UserCheckout,
    /// The text of `.worktreeinclude`, which names the ignored files to copy.
    include: String,
    /// The configured set-up, which says what each command's inputs are.
    pub setup: Vec<SetupEntry>,
    disposable: Vec<String>,
    /// How many worktrees the pool is to have.
    pub pool: usize,
    repo: Repo,
    main: UserCheckout,
    state_dir: PathBuf,
}

impl WorktreeSource {
    pub(super) fn env(&self) -> &Environment {
        self.repo.env()
    }

    pub(super) fn disposable(&self) -> Result<Disposable> {
        Disposable::new(&self.disposable)
    }

    /// The user's files that each worktree gets a copy of. With `globs`, only those that match.
    pub(super) fn files_to_include(&self, globs: &[String]) -> Result<Vec<PathBuf>> {
        self.checkout.files_to_include(&self.include, globs)
    }

    /// A text that changes whenever one of [`Self::files_to_include`] does. Empty if there are none.
    pub fn fingerprint_of_included(&self, globs: &[String]) -> Result<String> {
        let describe = |path: PathBuf| {
            let contents = files::fingerprint(&self.checkout.top.join(&path)).unwrap_or_default();
            format!("{}\0{contents}\0", path.display())
        };
        Ok(self.files_to_include(globs)?.into_iter().map(describe).collect())
    }

    /// Checks `commit` out in a worktree that has just been added, and copies the included files.
    /// Returns whether a git hook may have changed the worktree's files.
    ///
    /// `owner` marks git's processes, so that recovery can end them if this process is killed.
    pub fn fill(&self, worktree: &Path, commit: &CommitId, owner: &Path) -> Result<bool> {
        let settings = Checkout::new(worktree, self.env()).write_files(owner)?;
        self.furnish(worktree, commit, settings, &self.files_to_include(&[])?, owner)
    }

    /// Does the part of [`Self::fill`] that follows the checkout.
    pub(super) fn furnish(
        &self,
        worktree: &Path,
        commit: &CommitId,
        settings: CheckoutSettings,
        included: &[PathBuf],
        owner: &Path,
    ) -> Result<bool> {
        let checkout = Checkout::new(worktree, self.env());
        let hook_may_have_run = checkout.install_hooks(commit, &self.checkout, settings, owner)?;
        let copied = checkout.include_from(&self.checkout, included)?;
        if !copied.is_empty() {
            relocation(&self.repo, self.main.clone(), &self.state_dir, worktree)
                .relocate_copied_files(&copied)?;
        }
        Ok(hook_may_have_run)
    }
}

/// The source for new worktrees in the caller's repository.
pub fn worktree_source(cx: &Context) -> Result<WorktreeSource> {
    worktree_source_with(cx, cx.project()?)
}

/// As `worktree_source`, with `project` in place of the repository's own settings.
pub fn worktree_source_with(cx: &Context, project: Project) -> Result<WorktreeSource> {
    let include = project.include.clone();
    // A merge needs none of the user's settings, so a mistake in them only costs the reuse of files.
    let Config { setup, disposable, pool, .. } =
        project.apply(cx.users_config().unwrap_or_default());
    Ok(WorktreeSource {
        checkout: cx.users_checkout()?.clone(),
        include,
        setup,
        disposable,
        pool,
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

/// Has git add an empty worktree at `dir`, on `commit` and on no branch. `_held` is the repository's lock.
pub fn add_detached(
    cx: &Context,
    source: &WorktreeSource,
    dir: &Path,
    commit: &CommitId,
    owner: &Path,
    _held: &Lock,
) -> Result<()> {
    files::make_parent(dir)?;
    with_shared_settings(cx, &cx.repo_paths()?, |settings| settings.save_copies())?;
    source.checkout.add_worktree(dir, None, commit, owner)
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
