//! The ledger: the SQLite database that records everything that happens to tasks. No other module
//! contains SQL.
//!
//! The table `events` is an append-only log, and the source of truth. Folding a task's events,
//! which means applying them in order, gives a [`Task`]. The table `tasks` caches that result.
//!
//! This file opens the ledger and looks tasks up. `write.rs` records events.

mod accounts;
mod cache;
mod history;
mod lessons;
mod mirror;
mod notes;
mod notifications;
mod phone;
mod repositories;
mod schema;
mod upgrade;
mod write;

use std::path::Path;
use std::time::Duration;

use fleet_model::{Branch, Cursor, Task, TaskId, TaskName};
use rusqlite::{Connection, OptionalExtension, params};
use serde::Serialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use crate::error::{Code, Error, Result};
use crate::home::{StateDir, TaskDir};
use crate::system::files;
use crate::system::wake_pipe::WakePipe;

/// Whether a listing has the retired tasks too.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Retired {
    Exclude,
    Include,
}
pub use cache::{Listing, Unreadable};
pub use history::Entry;
pub use mirror::Mirrored;
pub use notes::{Lifetime, Note};
pub use notifications::{Channel, Notifier};
pub use phone::PhoneLog;
pub use schema::FORMAT;
pub use write::{PickPort, TaskEntry};

/// The longest that a command sleeps while it waits for the ledger to change. Every write wakes it
/// sooner, but a host that is killed writes nothing.
pub const RECHECK: Duration = Duration::from_secs(1);

/// One connection to the ledger. Each thread needs its own.
pub struct Ledger {
    connection: Connection,
    pub dir: StateDir,
    /// Notifies the user of the events that this connection records. With `None`, no notification
    /// is queued.
    pub notifier: Option<Box<dyn Notifier>>,
}

impl Ledger {
    /// Opens the ledger in `dir`, creating or upgrading it if necessary.
    pub fn open(dir: StateDir) -> Result<Self> {
        files::make_dir(&dir.waiters())?;
        let connection = schema::open(&dir.ledger()).map_err(|mut error| {
            if files::is_disk_full(&dir.0) {
                error = Error::new(Code::DiskFull, "cannot use the ledger: its disk is full");
            }
            error.message += &format!(" ({})", dir.ledger().display());
            error
        })?;
        let ledger = Self { connection, dir, notifier: None };
        // This version also works on the older format, so a full or read-only disk only delays the
        // upgrade.
        let _ = ledger.upgrade();
        Ok(ledger)
    }

    /// Opens the ledger for a dry run. If none exists yet, uses an empty ledger in memory.
    pub fn open_if_present(dir: StateDir) -> Result<Self> {
        if dir.ledger().exists() {
            return Self::open(dir);
        }
        Ok(Self { connection: schema::in_memory()?, dir, notifier: None })
    }

    /// The folder of a task's messages, logs and locks.
    pub fn task_dir(&self, task: &Task) -> TaskDir {
        self.dir.task(task.id)
    }

    /// The first port of each block of ports that a task holds. Retiring a task frees its block.
    pub fn ports(&self) -> Result<Vec<u16>> {
        let mut taken = self
            .connection
            .prepare("SELECT port FROM tasks WHERE NOT retired AND port NOT NULL")?;
        Ok(taken.query_map([], |row| row.get(0))?.collect::<rusqlite::Result<_>>()?)
    }

    /// Fails if the repository has a task with this name that is not retired.
    pub fn ensure_free(&self, git_dir: &Path, name: &TaskName) -> Result<()> {
        let latest = self.find(git_dir, name.as_str())?;
        let Some(task) = latest.filter(|task| task.retirement().is_none()) else { return Ok(()) };
        let problem = format!("a task named {name} exists, and is {}", task.state());
        Err(Error::new(Code::NameInUse, problem)
            .hint(format!("choose another name, or free this one with `fleet retire {name}`")))
    }

    /// The task with this id. Fails if the task no longer exists.
    pub fn task(&self, id: TaskId) -> Result<Task> {
        self.try_task(id)?.ok_or_else(|| {
            Error::new(Code::UnknownTask, "the task is gone: its spawn failed and was undone")
        })
    }

    /// The task with this id. `None` if it no longer exists, as after its spawn was undone.
    pub fn try_task(&self, id: TaskId) -> Result<Option<Task>> {
        self.select("WHERE id = ?", [id.0])?.only()
    }

    /// The latest task of that name, which may be retired.
    pub fn find(&self, git_dir: &Path, name: &str) -> Result<Option<Task>> {
        let latest = "WHERE git_dir = ? AND name = ? ORDER BY id DESC LIMIT 1";
        self.select(latest, params![git_dir.to_string_lossy(), name])?.only()
    }

    /// The advisor of the repository's latest goal.
    pub fn latest_advisor(&self, git_dir: &Path) -> Result<Option<Task>> {
        let latest = r#"WHERE git_dir = ? AND instr(folded, '"goal":{') ORDER BY id DESC LIMIT 1"#;
        self.select(latest, [git_dir.to_string_lossy()])?.only()
    }

    /// The latest task, of those older than `before`, that has or had this branch.
    pub fn owner_of(
        &self,
        git_dir: &Path,
        branch: &Branch,
        before: TaskId,
    ) -> Result<Option<Task>> {
        let clause = format!("WHERE {} AND id < ? ORDER BY id DESC LIMIT 1", schema::OF_BRANCH);
        Ok(self
            .select(&clause, params![git_dir.to_string_lossy(), branch.0, before.0])?
            .tasks
            .pop())
    }

    /// Whether a task that is not retired has this worktree. A task owns its path even while the folder
    /// is missing.
    pub fn is_worktree_taken(&self, git_dir: &Path, worktree: &Path) -> Result<bool> {
        let text = format!(r#""worktree":{}"#, encode(&worktree)?);
        // Searching each row's JSON for this text avoids decoding every task.
        let clause =
            "INDEXED BY current_tasks WHERE NOT retired AND git_dir = ? AND instr(folded, ?)";
        let found = self.select(clause, params![git_dir.to_string_lossy(), text])?.tasks;
        Ok(found.iter().any(|task| task.spec.worktree == worktree))
    }

    /// The readable tasks of one repository, or of all, oldest first.
    pub fn tasks(&self, git_dir: Option<&Path>, retired: Retired) -> Result<Vec<Task>> {
        Ok(self.listing(git_dir, retired)?.tasks)
    }

    /// Like [`Self::tasks`], but also returns the tasks that cannot be read.
    pub fn listing(&self, git_dir: Option<&Path>, retired: Retired) -> Result<Listing> {
        let mut listing = match (git_dir.map(Path::to_string_lossy), retired == Retired::Include) {
            (Some(dir), false) => {
                self.select("INDEXED BY current_tasks WHERE NOT retired AND git_dir = ?", [dir])
            }
            (Some(dir), true) => self.select("WHERE git_dir = ?", [dir]),
            (None, false) => self.select("INDEXED BY current_tasks WHERE NOT retired", []),
            (None, true) => self.select("", []),
        }?;
        listing.tasks.sort_by_key(|task| task.id);
        Ok(listing)
    }

    /// Runs `read` on one consistent snapshot of the ledger. Returns its result and the snapshot's
    /// cursor.
    pub fn read_snapshot<T>(&self, read: impl FnOnce() -> Result<T>) -> Result<(T, Cursor)> {
        let _snapshot = self.connection.unchecked_transaction()?;
        let cursor = self.cursor()?;
        Ok((read()?, cursor))
    }

    /// The cursor of the newest event, or 0 if there is no event.
    pub fn cursor(&self) -> Result<Cursor> {
        let last = "SELECT cursor FROM events ORDER BY cursor DESC LIMIT 1";
        Ok(Cursor(self.connection.query_row(last, [], |row| row.get(0)).optional()?.unwrap_or(0)))
    }

    /// Runs SQLite's integrity check, and fails if the database is damaged.
    pub fn check(&self) -> Result<()> {
        let report: String =
            self.connection.pragma_query_value(None, "quick_check", |row| row.get(0))?;
        if report == "ok" {
            return Ok(());
        }
        let problem = format!("the ledger is damaged: {report}");
        Err(Error::new(Code::Ledger, problem).hint(schema::DAMAGED_HINT))
    }

    /// Creates a pipe that is woken whenever events are recorded. Call this before reading the
    /// ledger, or a write in between would be missed.
    pub fn listen(&self) -> Result<WakePipe> {
        WakePipe::create(self.dir.waiters().join(Uuid::new_v4().to_string()))
    }
}

fn encode(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| {
        Error::new(Code::Ledger, format!("cannot store a record: {error}")).caused_by(error)
    })
}

fn decode<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| {
        Error::new(Code::Ledger, format!("a record in the ledger is damaged: {error}"))
            .caused_by(error)
    })
}
