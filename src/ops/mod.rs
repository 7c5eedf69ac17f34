//! One file for each operation: plan, record the intent, act, and undo on failure.

mod attach;
mod baseline;
mod caller;
pub mod checks;
pub mod demo;
pub mod diff;
pub mod doctor;
pub mod edit;
mod events;
pub mod exec;
pub mod fanout;
mod github_repo;
pub mod goal;
mod handover;
mod helper_job;
pub mod inbox;
pub mod init;
mod keys;
mod launch;
pub mod merge;
mod minder;
mod moved;
pub mod next;
mod notes;
pub mod overlaps;
mod policy;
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
mod set_aside;
mod settle;
pub mod ship;
pub mod skill;
pub mod spawn;
pub mod tickets;
mod verify;
mod view;
pub mod wait;
mod worktree;

use std::cell::{OnceCell, RefCell};
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::config::{Config, Project};
use crate::error::{Code, Context, Error, Result};
use crate::git::{Repo, UserCheckout};
use crate::home::{Home, StateDir, TaskDir};
use crate::ledger::{Ledger, Listing, Unreadable};
use crate::notifier::NotifierLauncher;
use crate::system::lock::Lock;
use crate::system::program::own_path;
pub use caller::{is_in_worker, refuse_workers};
use fleet_model::{RepoPaths, Task, TaskId};
pub use policy::FleetPolicy;
pub use resume::Resumed;
pub use view::View;

/// One command's access to the ledger, from the folder that it was run in.
pub struct Fleet {
    home: Home,
    pub ledger: Ledger,
    cwd: PathBuf,
    place: Place,
    progress: fn(&str),
    /// The tasks that this command could not read, and has said so of.
    unreadable: RefCell<Vec<Unreadable>>,
    merges_seen: merge::Seen,
}

/// What is found out once about where the command runs. A driver's threads share it, so that they
/// are unaffected when the user switches branch.
#[derive(Clone, Default)]
struct Place {
    repo: OnceCell<Repo>,
    /// The checkout that the caller is in, which may be a worker's.
    here: OnceCell<Option<UserCheckout>>,
    main: OnceCell<UserCheckout>,
    /// Set for a run. Any other command reads the repository's settings when it needs them.
    project: OnceCell<Project>,
}

impl Fleet {
    pub fn open(progress: fn(&str)) -> Result<Self> {
        Self::with(Ledger::open, current_dir()?, progress)
    }

    pub fn for_dry_run(progress: fn(&str)) -> Result<Self> {
        Self::with(Ledger::open_if_present, current_dir()?, progress)
    }

    fn with(
        open: fn(StateDir) -> Result<Ledger>,
        cwd: PathBuf,
        progress: fn(&str),
    ) -> Result<Self> {
        let home = Home::from_env()?;
        let mut ledger = open(home.state.clone())?;
        let (state, config_file) = (home.state.clone(), home.config_file.clone());
        ledger.announcer = Some(Box::new(NotifierLauncher {
            state,
            config_file,
            env: launch::portable_environment()?,
        }));
        let (place, unreadable, merges_seen) = Default::default();
        Ok(Self { ledger, home, cwd, place, progress, unreadable, merges_seen })
    }

    /// Opens the same access on another thread, which needs a connection of its own.
    fn opener(&self) -> impl FnOnce() -> Result<Self> + Send + use<> {
        let (cwd, place, progress) = (self.cwd.clone(), self.place.clone(), self.progress);
        move || Ok(Self { place, ..Self::with(Ledger::open, cwd, progress)? })
    }

    pub fn repo(&self) -> Result<&Repo> {
        if let Some(repo) = self.place.repo.get() {
            return Ok(repo);
        }
        let repo = Repo::around(&self.cwd)?;
        let repo = self.place.repo.get_or_init(|| repo);
        if let Err(error) = self.adopt_moved_tasks(repo) {
            self.say(format!(
                "warning: cannot take over the tasks from before the repository was moved: {error}"
            ));
        }
        Ok(repo)
    }

    pub fn repo_paths(&self) -> Result<RepoPaths> {
        Ok(self.repo()?.paths(self.main_checkout()?))
    }

    fn main_checkout(&self) -> Result<&UserCheckout> {
        let repo = self.repo()?;
        get_or_find(&self.place.main, || {
            match self.current_checkout()?.filter(|here| here.git_dir == repo.git_dir) {
                Some(here) => Ok(here.clone()),
                None => repo.main_checkout(self.ledger.last_root(&repo.git_dir)?),
            }
        })
    }

    fn current_checkout(&self) -> Result<Option<&UserCheckout>> {
        let repo = self.repo()?;
        get_or_find(&self.place.here, || UserCheckout::around(&self.cwd, repo)).map(Option::as_ref)
    }

    /// Where `HEAD` and other revisions mean what the caller means by them.
    fn callers_checkout(&self) -> Result<&UserCheckout> {
        self.current_checkout()?.map_or_else(|| self.main_checkout(), Ok)
    }

    /// Where the repository's settings are read: the caller's checkout, unless it is a worker's.
    fn users_checkout(&self) -> Result<&UserCheckout> {
        let workers = crate::system::files::real_path(&self.home.worktrees);
        self.current_checkout()?
            .filter(|here| !here.top.starts_with(&workers))
            .map_or_else(|| self.main_checkout(), Ok)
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
    pub fn find_task(&self, name: &str) -> Result<Task> {
        let git_dir = self.scope()?;
        let found = self.ledger.find(git_dir, name)?.filter(is_users_task);
        let found = self.up_to_date(Vec::from_iter(found))?.pop();
        found.ok_or_else(|| {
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
    pub fn find_tasks(&self, names: &[String], with_retired: bool) -> Result<Vec<Task>> {
        if names.is_empty() {
            return self.list(Some(self.scope()?), with_retired);
        }
        let mut seen = HashSet::new();
        names.iter().filter(|name| seen.insert(*name)).map(|name| self.find_task(name)).collect()
    }

    pub fn tasks_everywhere(&self, with_retired: bool) -> Result<Vec<Task>> {
        self.list(None, with_retired)
    }

    /// An unreadable task is reported, and holds up no other.
    fn list(&self, git_dir: Option<&Path>, with_retired: bool) -> Result<Vec<Task>> {
        let Listing { tasks, unreadable } = self.ledger.listing(git_dir, with_retired)?;
        for task in unreadable {
            if !self.unreadable.borrow().iter().any(|known| known.id == task.id) {
                let error = Error::from(task.clone());
                self.say(format!(
                    "warning: {error}; {}",
                    error.hint.as_deref().unwrap_or_default()
                ));
                self.unreadable.borrow_mut().push(task);
            }
        }
        // Looking up the merges of thousands of retired tasks would be slow, and changes no state.
        let (mut tasks, current): (Vec<_>, _) =
            tasks.into_iter().partition(|task| task.retirement().is_some());
        tasks = self.recover_all(tasks)?;
        tasks.extend(self.up_to_date(current)?);
        tasks.sort_by_key(|task| task.id);
        Ok(tasks)
    }

    pub fn unreadable(&self) -> Vec<Unreadable> {
        self.unreadable.borrow().clone()
    }

    /// Mends what killed processes left, and asks git whether merged work is still merged.
    fn up_to_date(&self, tasks: Vec<Task>) -> Result<Vec<Task>> {
        self.confirm_merges(self.recover_all(tasks)?)
    }

    /// Aides are mended too, but left out.
    fn recover_all(&self, tasks: Vec<Task>) -> Result<Vec<Task>> {
        tasks
            .into_iter()
            .filter_map(|task| self.recover(task).map(|it| it.filter(is_users_task)).transpose())
            .collect()
    }

    /// The user's settings with the repository's.
    fn config(&self) -> Result<Config> {
        let config = self.users_config()?;
        Ok(self.project()?.apply(config))
    }

    pub fn users_config(&self) -> Result<Config> {
        Config::load(&self.home.config_file)
    }

    fn project(&self) -> Result<Project> {
        match self.place.project.get() {
            Some(fixed) => Ok(fixed.clone()),
            None => Project::read(&self.users_checkout()?.top),
        }
    }

    /// From now on this command keeps the repository's settings as they are, whatever happens to the checkout.
    pub fn freeze_project_settings(&self) -> Result<()> {
        self.main_checkout()?;
        get_or_find(&self.place.project, || self.project()).map(drop)
    }

    fn task_dir(&self, task: &Task) -> TaskDir {
        self.ledger.dir.task(task.id)
    }

    /// Waits for any other launch, settle or retire of the task, and finishes what a killed one left.
    fn lock_task(&self, id: TaskId) -> Result<(Task, Lock)> {
        let lock = Lock::acquire(&self.ledger.dir.task(id).operation_lock())?;
        self.recover_operation(id, &lock)?;
        Ok((self.ledger.task(id)?, lock))
    }

    fn lock_with_notice(&self, path: &Path, waiting: impl AsRef<str>) -> Result<Lock> {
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

fn is_users_task(task: &Task) -> bool {
    task.spec.helper.is_none()
}

fn current_dir() -> Result<PathBuf> {
    std::env::current_dir().cannot("find the current folder")
}

fn get_or_find<T>(cell: &OnceCell<T>, find: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(known) => Ok(known),
        None => find().map(|found| cell.get_or_init(|| found)),
    }
}
