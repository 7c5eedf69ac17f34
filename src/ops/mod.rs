//! One file for each operation: plan, record the intent, act, and undo on failure.

mod attach;
pub mod checks;
pub mod demo;
pub mod diff;
pub mod doctor;
mod errand;
mod events;
pub mod exec;
pub mod fanout;
pub mod goal;
mod handover;
mod hub;
pub mod inbox;
mod keys;
mod launch;
mod merge;
mod minder;
pub mod next;
mod notes;
pub mod overlaps;
pub mod pull;
pub mod read;
mod reconcile;
mod recover;
mod repair;
mod request;
mod resume;
mod retire;
mod review;
pub mod rollover;
pub mod routing;
pub mod run;
mod send;
mod settle;
pub mod ship;
pub mod skill;
pub mod spawn;
mod steward;
pub mod tickets;
mod verify;
mod view;
pub mod wait;

use std::path::{Path, PathBuf};

use crate::config::Config;
use crate::error::{Code, Context, Error, Result};
use crate::git::Repo;
use crate::herald::Summoner;
use crate::home::{Home, StateDir, TaskDir};
use crate::ledger::Ledger;
use crate::model::{Task, TaskId};
use crate::system::lock::Lock;
pub use resume::Resumed;
pub use steward::Steward;
pub use view::View;

/// One command's access to the ledger, from the folder that it was run in.
pub struct Fleet {
    home: Home,
    pub ledger: Ledger,
    cwd: PathBuf,
    repo: std::cell::OnceCell<Repo>,
    progress: fn(&str),
}

impl Fleet {
    pub fn open(progress: fn(&str)) -> Result<Self> {
        Self::with(Ledger::open, progress)
    }

    pub fn for_dry_run(progress: fn(&str)) -> Result<Self> {
        Self::with(Ledger::open_if_present, progress)
    }

    fn with(open: fn(StateDir) -> Result<Ledger>, progress: fn(&str)) -> Result<Self> {
        let home = Home::from_env()?;
        let cwd = std::env::current_dir().cannot("find the current folder")?;
        let mut ledger = open(home.state.clone())?;
        let (state, config_file) = (home.state.clone(), home.config_file.clone());
        ledger.announcer =
            Some(Box::new(Summoner { state, config_file, env: launch::portable_environment()? }));
        Ok(Self { ledger, home, cwd, repo: Default::default(), progress })
    }

    pub fn repo(&self) -> Result<&Repo> {
        if let Some(repo) = self.repo.get() {
            return Ok(repo);
        }
        let repo = Repo::around(&self.cwd)?;
        Ok(self.repo.get_or_init(|| repo))
    }

    /// What tasks are keyed by here: the repository, or a folder outside one that has headless runs.
    fn scope(&self) -> Result<&Path> {
        match self.repo() {
            Ok(repo) => Ok(&repo.git_dir),
            Err(error) if self.ledger.tasks(Some(&self.cwd), true)?.is_empty() => Err(error),
            Err(_) => Ok(&self.cwd),
        }
    }

    /// The latest task of that name, as it truly stands.
    pub fn task(&self, name: &str) -> Result<Task> {
        let git_dir = self.scope()?;
        let found = self
            .ledger
            .find(git_dir, name)?
            .filter(is_users)
            .map(|task| self.recover(task))
            .transpose()?;
        found.flatten().ok_or_else(|| {
            let tasks = self.ledger.tasks(Some(git_dir), false).unwrap_or_default();
            let distance = |task: &&Task| strsim::damerau_levenshtein(name, task.name().as_str());
            let hint = match tasks.iter().min_by_key(distance).filter(|task| distance(task) <= 2) {
                Some(nearest) => {
                    format!("did you mean {}? `fleet status` lists them", nearest.name())
                }
                None => "`fleet status` lists them".into(),
            };
            Error::new(Code::UnknownTask, format!("this repository has no task named {name:?}"))
                .hint(hint)
        })
    }

    /// The named tasks, or with no names all of this repository's.
    pub fn tasks(&self, names: &[String], with_retired: bool) -> Result<Vec<Task>> {
        if names.is_empty() {
            return self.recover_all(self.ledger.tasks(Some(self.scope()?), with_retired)?);
        }
        let mut seen = std::collections::HashSet::new();
        names.iter().filter(|name| seen.insert(*name)).map(|name| self.task(name)).collect()
    }

    pub fn tasks_everywhere(&self, with_retired: bool) -> Result<Vec<Task>> {
        self.recover_all(self.ledger.tasks(None, with_retired)?)
    }

    /// Aides are mended too, but left out.
    fn recover_all(&self, tasks: Vec<Task>) -> Result<Vec<Task>> {
        tasks
            .into_iter()
            .filter_map(|task| self.recover(task).map(|it| it.filter(is_users)).transpose())
            .collect()
    }

    fn config(&self) -> Result<Config> {
        Config::load(&self.home.config_file, Some(&self.users_checkout()?))
    }

    pub fn users_config(&self) -> Result<Config> {
        Config::load(&self.home.config_file, None)
    }

    /// Where the repository's settings are read: the caller's checkout, unless it is a worker's.
    fn users_checkout(&self) -> Result<PathBuf> {
        let workers = self.home.worktrees.canonicalize().ok();
        let is_workers =
            |dir: &Path| workers.as_ref().is_some_and(|workers| dir.starts_with(workers));
        match Repo::checkout_around(&self.cwd).filter(|dir| !is_workers(dir)) {
            Some(checkout) => Ok(checkout),
            None => Ok(self.repo()?.paths()?.root),
        }
    }

    fn dir(&self, task: &Task) -> TaskDir {
        self.ledger.dir.task(task.id)
    }

    /// Waits for any other launch, settle or retire of the task, and finishes what a killed one left.
    fn take(&self, id: TaskId) -> Result<(Task, Lock)> {
        let lock = Lock::acquire(&self.ledger.dir.task(id).operation_lock())?;
        self.recover_operation(id, &lock)?;
        Ok((self.ledger.task(id)?, lock))
    }

    fn lock_or_say(&self, path: &Path, waiting: impl AsRef<str>) -> Result<Lock> {
        Lock::try_acquire(path)?.map_or_else(
            || {
                self.say(waiting);
                Lock::acquire(path)
            },
            Ok,
        )
    }

    fn say(&self, news: impl AsRef<str>) {
        (self.progress)(news.as_ref());
    }
}

/// The error's own hint, unless it is the caller's sandbox that is in the way.
pub fn remedy(error: &Error) -> Option<String> {
    let sandbox = || crate::agents::sandbox_remedy(&crate::system::callers_environment());
    (error.code == Code::Denied).then(sandbox).flatten().or(error.hint.clone())
}

/// Whether this process is a worker's, or one of its checks.
pub fn is_in_worker() -> bool {
    std::env::var_os("FLEET_TASK").is_some()
}

pub fn refuse_workers(deed: &str) -> Result<()> {
    match is_in_worker() {
        true => Err(Error::new(Code::InWorker, format!("a worker may not {deed}"))
            .hint("say it in your reply")),
        false => Ok(()),
    }
}

fn is_users(task: &Task) -> bool {
    task.spec.aide.is_none()
}

pub fn own_path() -> Result<PathBuf> {
    std::env::current_exe().cannot("find the fleet program")
}
