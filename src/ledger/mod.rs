//! The only SQL: an append-only log of events, and the table of tasks that they fold into.

mod accounts;
mod history;
mod schema;

use std::path::Path;

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Params, Transaction, TransactionBehavior, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Code, Error, Result};
use crate::home::StateDir;
use crate::model::{Cursor, Event, Spec, Task, TaskId, TaskName};
use crate::system::bell::{self, Bell};
use crate::system::files;
use crate::system::lock::Lock;
pub use history::Entry;

pub struct Ledger {
    connection: Connection,
    pub dir: StateDir,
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
        Ok(Self { connection, dir })
    }

    /// Adds a task with its operation lock already held, so nobody takes it for abandoned.
    pub fn create(
        &self,
        mut spec: Spec,
        pick_port: fn(&[u16]) -> Result<Option<u16>>,
    ) -> Result<(Task, Lock)> {
        let transaction = self.write()?;
        self.ensure_free(&spec.repo.git_dir, &spec.name)?;
        let ports = transaction
            .prepare("SELECT port FROM tasks WHERE NOT retired AND port NOT NULL")?
            .query_map([], |row| row.get(0))?
            .collect::<rusqlite::Result<Vec<_>>>()?;
        spec.port = pick_port(&ports)?;
        transaction.execute(
            "INSERT INTO tasks (git_dir, name, port, folded) VALUES (?, ?, ?, '')",
            params![spec.repo.git_dir.to_string_lossy(), spec.name.as_str(), spec.port],
        )?;
        let id = TaskId(transaction.last_insert_rowid());
        let lock = Lock::acquire(&self.dir.task(id).operation_lock())?;
        let task = Task::new(id, spec.clone(), Timestamp::now());
        Ok((self.commit(transaction, task, vec![Event::Created(Box::new(spec))])?, lock))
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
        Ok(self.select("WHERE id = ?", [id.0])?.pop())
    }

    /// The latest task of that name, which may be retired.
    pub fn find(&self, git_dir: &Path, name: &str) -> Result<Option<Task>> {
        let latest = "WHERE git_dir = ? AND name = ? ORDER BY id DESC LIMIT 1";
        Ok(self.select(latest, params![git_dir.to_string_lossy(), name])?.pop())
    }

    /// The tasks of one repository, or of all, oldest first.
    pub fn tasks(&self, git_dir: Option<&Path>, with_retired: bool) -> Result<Vec<Task>> {
        let mut tasks = match (git_dir.map(Path::to_string_lossy), with_retired) {
            (Some(dir), false) => {
                self.select("INDEXED BY current_tasks WHERE NOT retired AND git_dir = ?", [dir])
            }
            (Some(dir), true) => self.select("WHERE git_dir = ?", [dir]),
            (None, false) => self.select("INDEXED BY current_tasks WHERE NOT retired", []),
            (None, true) => self.select("", []),
        }?;
        tasks.sort_by_key(|task| task.id);
        Ok(tasks)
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
    pub fn listen(&self) -> Result<Bell> {
        Bell::hang(self.dir.waiters().join(uuid::Uuid::new_v4().to_string()))
    }

    fn select(&self, clause: &str, params: impl Params) -> Result<Vec<Task>> {
        let mut statement =
            self.connection.prepare_cached(&format!("SELECT folded FROM tasks {clause}"))?;
        statement.query_and_then(params, |row| decode(&row.get::<_, String>(0)?))?.collect()
    }

    fn write(&self) -> Result<Transaction<'_>> {
        let transaction =
            Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?;
        schema::check_format(&transaction)?;
        Ok(transaction)
    }

    fn commit(&self, transaction: Transaction, mut task: Task, events: Vec<Event>) -> Result<Task> {
        let at = Timestamp::now();
        let mut cursor = self.cursor()?;
        for event in &events {
            cursor.0 += 1;
            task.apply(event, cursor, at);
            self.learn(&task.spec.agent, event, at)?;
            history::append(&transaction, &task, event, cursor, at)?;
        }
        if events.contains(&Event::SpawnUndone) {
            transaction.execute("DELETE FROM tasks WHERE id = ?", [task.id.0])?;
        } else {
            transaction.execute(
                "UPDATE tasks SET retired = ?, folded = ? WHERE id = ?",
                params![task.retirement().is_some(), encode(&task)?, task.id.0],
            )?;
        }
        transaction.commit()?;
        bell::ring_all(&self.dir.waiters());
        if let Some(worker) = task.live_worker() {
            // A host that is not listening yet reads the ledger when it starts.
            let _ = bell::ring(&self.dir.task(task.id).worker(worker.id).bell());
        }
        Ok(task)
    }
}

fn encode(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value)
        .map_err(|error| Error::new(Code::Ledger, format!("cannot store a record: {error}")))
}

fn decode<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| {
        Error::new(Code::Ledger, format!("a record in the ledger is damaged: {error}"))
    })
}
