//! The only SQL: an append-only log of events, and the table of tasks that they fold into.

mod accounts;
mod announcements;
mod cache;
mod history;
mod notes;
mod repositories;
mod schema;
mod upgrade;

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Transaction, TransactionBehavior, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Code, Error, Result};
use crate::home::StateDir;
use crate::system::files;
use crate::system::lock::Lock;
use crate::system::wake_pipe::{self, WakePipe};
pub use announcements::{Announcer, Channel};
pub use cache::{Listing, Unreadable};
use fleet_model::{Branch, Cursor, Event, Phase, Spec, Task, TaskId, TaskName};
pub use history::Entry;
pub use notes::{Lifetime, Note};
pub use schema::FORMAT;

/// How long a command that waits on the ledger sleeps at most. A killed host wakes nobody.
pub const RECHECK: std::time::Duration = std::time::Duration::from_secs(1);

/// Is given the first ports of the blocks that are taken.
type PickPort = fn(&[u16]) -> Result<Option<u16>>;

pub enum TaskEntry {
    Known(TaskId),
    New(Box<Spec>),
}

pub struct Ledger {
    connection: Connection,
    pub dir: StateDir,
    pub announcer: Option<Box<dyn Announcer>>,
}

struct Writing<'a> {
    transaction: Transaction<'a>,
    began_at: Cursor,
}

impl Ledger {
    pub fn open(dir: StateDir) -> Result<Self> {
        files::make_dir(&dir.waiters())?;
        let connection = schema::open(&dir.ledger()).map_err(|mut error| {
            if files::is_full(&dir.0) {
                error = Error::new(Code::DiskFull, "cannot use the ledger: its disk is full");
            }
            error.message += &format!(" ({})", dir.ledger().display());
            error
        })?;
        let ledger = Self { connection, dir, announcer: None };
        // This fleet works on the older format too, so a disk that is full or read-only only delays the upgrade.
        let _ = ledger.upgrade();
        Ok(ledger)
    }

    /// For a dry run: where there is no ledger yet, none is made.
    pub fn open_if_present(dir: StateDir) -> Result<Self> {
        match dir.ledger().exists() {
            true => Self::open(dir),
            false => Ok(Self { connection: schema::in_memory()?, dir, announcer: None }),
        }
    }

    /// Adds a task with its operation lock already held, so nobody takes it for abandoned.
    pub fn create(&self, mut spec: Spec, pick_port: PickPort) -> Result<(Task, Lock)> {
        let transaction = self.write()?;
        spec.port = pick_port(&self.ports()?)?;
        let task = Task::new(self.insert(&spec)?, spec.clone(), Timestamp::now());
        let lock = Lock::acquire(&self.dir.task(task.id).operation_lock())?;
        Ok((self.commit(transaction, task, vec![Event::Created(Box::new(spec))])?, lock))
    }

    /// As `create`, for a task that was planned. The caller holds its operation lock.
    pub fn begin(&self, id: TaskId, mut spec: Spec, pick_port: PickPort) -> Result<Task> {
        self.update(id, |task| {
            if task.phase != Phase::Planned {
                return Err(Error::new(
                    Code::NameInUse,
                    format!("{} is {}", task.name(), task.state()),
                ));
            }
            spec.port = pick_port(&self.ports()?)?;
            Ok(vec![Event::Created(Box::new(spec))])
        })
    }

    /// Adds or changes all of a run's tasks, or none.
    pub fn register(&self, entries: Vec<(TaskEntry, Vec<Event>)>) -> Result<Vec<TaskId>> {
        let (transaction, mut hosts) = (self.write()?, Vec::new());
        let register = |(entry, events)| {
            let task = match entry {
                TaskEntry::Known(id) => self.task(id)?,
                TaskEntry::New(spec) => Task::planned(self.insert(&spec)?, *spec, Timestamp::now()),
            };
            self.append(task, events, &mut hosts).map(|task| task.id)
        };
        let ids = entries.into_iter().map(register).collect::<Result<_>>()?;
        self.finish(transaction, &hosts).map(|()| ids)
    }

    fn insert(&self, spec: &Spec) -> Result<TaskId> {
        self.ensure_free(&spec.repo.git_dir, &spec.name)?;
        let insert = "INSERT INTO tasks (git_dir, name, folded) VALUES (?, ?, '')";
        let values = params![spec.repo.git_dir.to_string_lossy(), spec.name.as_str()];
        Ok(TaskId(self.connection.prepare_cached(insert)?.insert(values)?))
    }

    /// The folder of a task's messages, logs and locks.
    pub fn task_dir(&self, task: &Task) -> crate::home::TaskDir {
        self.dir.task(task.id)
    }

    /// The first port of each block that a task has.
    pub fn ports(&self) -> Result<Vec<u16>> {
        let mut taken = self
            .connection
            .prepare("SELECT port FROM tasks WHERE NOT retired AND port NOT NULL")?;
        Ok(taken.query_map([], |row| row.get(0))?.collect::<rusqlite::Result<_>>()?)
    }

    pub fn ensure_free(&self, git_dir: &Path, name: &TaskName) -> Result<()> {
        match self.find(git_dir, name.as_str())?.filter(|task| task.retirement().is_none()) {
            None => Ok(()),
            Some(task) => Err(Error::new(
                Code::NameInUse,
                format!("a task named {name} exists, and is {}", task.state()),
            )
            .hint(format!("choose another name, or free this one with `fleet retire {name}`"))),
        }
    }

    /// Appends the events that `decide` returns. Nobody else writes while it runs.
    pub fn update(
        &self,
        id: TaskId,
        decide: impl FnOnce(&Task) -> Result<Vec<Event>>,
    ) -> Result<Task> {
        let transaction = self.write()?;
        let task = self.task(id)?;
        let events = decide(&task)?;
        if events.is_empty() { Ok(task) } else { self.commit(transaction, task, events) }
    }

    pub fn record(&self, id: TaskId, event: Event) -> Result<Task> {
        self.update(id, |_| Ok(vec![event]))
    }

    pub fn task(&self, id: TaskId) -> Result<Task> {
        self.try_task(id)?.ok_or_else(|| {
            Error::new(Code::UnknownTask, "the task is gone: its spawn failed and was undone")
        })
    }

    pub fn try_task(&self, id: TaskId) -> Result<Option<Task>> {
        self.select("WHERE id = ?", [id.0])?.only()
    }

    /// The latest task of that name, which may be retired.
    pub fn find(&self, git_dir: &Path, name: &str) -> Result<Option<Task>> {
        let latest = "WHERE git_dir = ? AND name = ? ORDER BY id DESC LIMIT 1";
        self.select(latest, params![git_dir.to_string_lossy(), name])?.only()
    }

    /// The latest task, of those older than `before`, that has or had this branch.
    pub fn owner_of(
        &self,
        git_dir: &Path,
        branch: &Branch,
        before: TaskId,
    ) -> Result<Option<Task>> {
        // The text narrows the search down without decoding each row.
        let text = format!(r#""branch":{}"#, encode(branch)?);
        let clause = "WHERE git_dir = ? AND id < ? AND instr(folded, ?) ORDER BY id";
        let found = self.select(clause, params![git_dir.to_string_lossy(), before.0, text])?.tasks;
        Ok(found.into_iter().rfind(|task| task.spec.branch == *branch))
    }

    /// The readable tasks of one repository, or of all, oldest first.
    pub fn tasks(&self, git_dir: Option<&Path>, with_retired: bool) -> Result<Vec<Task>> {
        Ok(self.listing(git_dir, with_retired)?.tasks)
    }

    /// As `tasks`, with the unreadable ones beside them.
    pub fn listing(&self, git_dir: Option<&Path>, with_retired: bool) -> Result<Listing> {
        let mut listing = match (git_dir.map(Path::to_string_lossy), with_retired) {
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

    /// Runs `read` on the ledger as it stands at one instant, and returns that instant's cursor.
    pub fn at_once<T>(&self, read: impl FnOnce() -> Result<T>) -> Result<(T, Cursor)> {
        let _snapshot = self.connection.unchecked_transaction()?;
        let cursor = self.cursor()?;
        Ok((read()?, cursor))
    }

    pub fn cursor(&self) -> Result<Cursor> {
        let last = "SELECT cursor FROM events ORDER BY cursor DESC LIMIT 1";
        Ok(Cursor(self.connection.query_row(last, [], |row| row.get(0)).optional()?.unwrap_or(0)))
    }

    pub fn check(&self) -> Result<()> {
        match self
            .connection
            .pragma_query_value(None, "quick_check", |row| row.get::<_, String>(0))?
            .as_str()
        {
            "ok" => Ok(()),
            fault => Err(Error::new(Code::Ledger, format!("the ledger is damaged: {fault}"))
                .hint(schema::DAMAGED)),
        }
    }

    /// A bell that rings after every write. Take it before reading, or a write can be missed.
    pub fn listen(&self) -> Result<WakePipe> {
        WakePipe::create(self.dir.waiters().join(uuid::Uuid::new_v4().to_string()))
    }

    fn write(&self) -> Result<Writing<'_>> {
        let transaction =
            Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?;
        schema::check_format(&transaction)?;
        Ok(Writing { transaction, began_at: self.cursor()? })
    }

    fn commit(&self, transaction: Writing, task: Task, events: Vec<Event>) -> Result<Task> {
        let mut hosts = Vec::new();
        let task = self.append(task, events, &mut hosts)?;
        self.finish(transaction, &hosts).map(|()| task)
    }

    /// Also records what follows for the task's aide, or for the task that it is the aide of, so
    /// that the two never disagree. `hosts` collects the bells to ring.
    fn append(&self, mut task: Task, events: Vec<Event>, hosts: &mut Vec<PathBuf>) -> Result<Task> {
        let (at, mut cursor) = (Timestamp::now(), self.cursor()?);
        let helper_of = |task: &Task| task.running_helper().map(|helper_job| helper_job.helper);
        let helper = helper_of(&task);
        for event in &events {
            cursor.0 += 1;
            let earlier_call = task.alert();
            task.apply(event, cursor, at);
            // An aide's question is also that of the task which it serves.
            let calls = task.spec.helper.is_none()
                && task.alert().is_some_and(|call| Some(call) != earlier_call);
            self.learn(&task.spec.agent, event, at)?;
            tracing::debug!(task = %task.name(), "recording {}; the task is {}", event.name(), task.state());
            history::append(&self.connection, &task, event, cursor, at, calls)?;
        }
        if events.contains(&Event::SpawnUndone) && task.phase == Phase::Spawning {
            self.connection.execute("DELETE FROM tasks WHERE id = ?", [task.id.0])?;
        } else {
            self.store(&task)?;
        }
        hosts.extend(
            task.live_worker().map(|worker| self.dir.task(task.id).worker(worker.id).wake_pipe()),
        );

        if let Some(helper) = helper.filter(|helper| helper_of(&task) != Some(*helper))
            && let Some(helper) = self.try_task(helper)?
        {
            self.append(helper, vec![Event::Dismissed], hosts)?;
        }
        if let Some(helper) = &task.spec.helper
            && let Some(served) = self.try_task(helper.serves)?
            && let Some(report) = task.event_for_served(&served, &events, at)
        {
            self.append(served, vec![report], hosts)?;
            return Ok(self.try_task(task.id)?.unwrap_or(task));
        }
        Ok(task)
    }

    fn finish(&self, Writing { transaction, began_at }: Writing, hosts: &[PathBuf]) -> Result<()> {
        let channels = self.queue_announcements(began_at)?;
        transaction.commit()?;
        wake_pipe::wake_all(&self.dir.waiters());
        // A host that is not listening yet reads the ledger when it starts.
        hosts.iter().for_each(|host| drop(wake_pipe::ring(host)));
        if let Some(announcer) = &self.announcer {
            channels.into_iter().for_each(|channel| announcer.start_notifier(channel));
        }
        Ok(())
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
