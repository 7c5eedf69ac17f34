//! Finds the repository that the caller is in, its checkouts, and its settings.

use std::cell::OnceCell;
use std::path::Path;

use fleet_model::RepoPaths;

use super::Context;
use super::moved::adopt_moved_tasks;
use crate::agents;
use crate::config::{Config, Project};
use crate::error::Result;
use crate::git::{Repo, UserCheckout};
use crate::ledger::Retired;
use crate::system::files;

/// A cache of what git says about the caller's folder. Each of a driver's threads gets a copy, so
/// that the threads are unaffected when the user switches branch.
#[derive(Clone, Default)]
pub(super) struct Checkouts {
    repo: OnceCell<Repo>,
    current: OnceCell<Option<UserCheckout>>,
    main: OnceCell<UserCheckout>,
    /// Set only by `freeze_project_settings`, which a run calls. Any other command reads the
    /// repository's settings each time it needs them.
    project: OnceCell<Project>,
}

impl Context {
    /// The repository that the caller is in. If the repository has been moved, the first call also
    /// points its tasks at the new path.
    pub fn repo(&self) -> Result<&Repo> {
        if let Some(repo) = self.checkouts.repo.get() {
            return Ok(repo);
        }
        let repo = Repo::around(&self.caller.folder, self.env())?;
        let repo = self.checkouts.repo.get_or_init(|| repo);
        if let Err(error) = adopt_moved_tasks(self, repo) {
            self.caller.warn(format!(
                "cannot take over the tasks from before the repository was moved: {error}"
            ));
        }
        Ok(repo)
    }

    /// The repository's git directory and main checkout, in the form that a task stores.
    pub fn repo_paths(&self) -> Result<RepoPaths> {
        Ok(self.repo()?.paths(self.main_checkout()?))
    }

    /// The repository's main checkout, as opposed to a linked worktree.
    pub fn main_checkout(&self) -> Result<&UserCheckout> {
        let repo = self.repo()?;
        get_or_find(&self.checkouts.main, || {
            match self.current_checkout()?.filter(|current| current.git_dir == repo.git_dir) {
                Some(current) => Ok(current.clone()),
                None => repo.main_checkout(self.ledger.last_root(&repo.git_dir)?),
            }
        })
    }

    /// The checkout that the caller is in, which may be a worker's. `None` in a bare repository.
    pub fn current_checkout(&self) -> Result<Option<&UserCheckout>> {
        let repo = self.repo()?;
        let find = || UserCheckout::around(&self.caller.folder, repo);
        get_or_find(&self.checkouts.current, find).map(Option::as_ref)
    }

    /// The checkout in which to resolve `HEAD` and other revisions that the caller names: the
    /// current checkout if there is any, and otherwise the main checkout.
    pub fn callers_checkout(&self) -> Result<&UserCheckout> {
        self.current_checkout()?.map_or_else(|| self.main_checkout(), Ok)
    }

    /// The checkout whose settings apply. This is the current checkout, unless the caller is in one
    /// of fleet's worktrees or in no checkout. Then it is the main checkout.
    pub fn users_checkout(&self) -> Result<&UserCheckout> {
        let worktrees = files::real_path(&self.home.worktrees);
        match self.current_checkout()? {
            Some(current) if !current.top.starts_with(&worktrees) => Ok(current),
            _ => self.main_checkout(),
        }
    }

    /// The path under which the ledger keeps the caller's tasks. This is the repository's git
    /// directory. Outside a repository it is the caller's folder, provided that the folder has had
    /// headless runs.
    pub fn scope(&self) -> Result<&Path> {
        let folder = &self.caller.folder;
        match self.repo() {
            Ok(repo) => Ok(&repo.git_dir),
            Err(error) if self.ledger.tasks(Some(folder), Retired::Include)?.is_empty() => {
                Err(error)
            }
            Err(_) => Ok(folder),
        }
    }

    /// The user's settings, overridden by the repository's.
    pub fn config(&self) -> Result<Config> {
        let config = self.users_config()?;
        Ok(self.project()?.apply(config))
    }

    /// The settings of config.toml alone.
    pub fn users_config(&self) -> Result<Config> {
        Config::load(&self.home.config_file, self.env(), &agents::built_in_names())
    }

    /// The settings of the repository alone.
    pub fn project(&self) -> Result<Project> {
        match self.checkouts.project.get() {
            Some(frozen) => Ok(frozen.clone()),
            None => Project::read(&self.users_checkout()?.top),
        }
    }

    /// Makes this context keep the repository's settings as they are now, whatever happens to the
    /// checkout later.
    pub fn freeze_project_settings(&self) -> Result<()> {
        self.main_checkout()?;
        get_or_find(&self.checkouts.project, || self.project()).map(drop)
    }
}

/// Returns the cell's value, and calls `find` to fill an empty cell. An error is not cached.
fn get_or_find<T>(cell: &OnceCell<T>, find: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(known) => Ok(known),
        None => find().map(|found| cell.get_or_init(|| found)),
    }
}
