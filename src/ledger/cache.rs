//! Reads and writes the table `tasks`, in which each row caches the result of folding a task's
//! events. If a row is damaged, or an older fleet wrote it, the events are folded again.

use std::path::PathBuf;

use fleet_model::{Cursor, Event, FOLD_VERSION, Spec, Task, TaskId};
use jiff::Timestamp;
use rusqlite::{Params, params};
use serde::{Deserialize, Serialize};

use super::{Ledger, decode, encode};
use crate::error::{Code, Error, Result};

/// A task that can be read neither from its row nor from its events.
#[derive(Debug, Clone, Serialize)]
pub struct Unreadable {
    #[serde(skip)]
    pub id: TaskId,
    pub name: String,
    pub git_dir: PathBuf,
    pub reason: String,
}

impl From<Unreadable> for Error {
    fn from(Unreadable { name, reason, .. }: Unreadable) -> Self {
        Self::new(Code::Ledger, format!("the task {name} cannot be read: {reason}")).hint(format!(
            "`fleet retire {name} --abandon` drops it from the table, \
             and leaves its worktree and branch"
        ))
    }
}

/// The tasks that a query found.
#[derive(Default)]
pub struct Listing {
    pub tasks: Vec<Task>,
    pub unreadable: Vec<Unreadable>,
}

impl Listing {
    /// The result of a query for one task. Fails if that task is unreadable.
    pub(super) fn only(mut self) -> Result<Option<Task>> {
        match self.unreadable.pop() {
            Some(task) => Err(task.into()),
            None => Ok(self.tasks.pop()),
        }
    }
}

/// The fields that ledger format 1 kept only in the row, so that events cannot rebuild them.
#[derive(Default, Deserialize)]
struct RowOnly {
    /// A ticket that was reconciled without being worked has no event with its spec. Nor has any event
    /// the read-only settings of a goal's advisor.
    spec: Option<Spec>,
    /// When the task entered its state. For its first state, that is slightly before its first
    /// event.
    since: Option<Timestamp>,
}

impl Ledger {
    /// Loads the tasks that match `clause`, the SQL that follows `FROM tasks`.
    pub(super) fn select(&self, clause: &str, params: impl Params) -> Result<Listing> {
        let query = format!("SELECT id, folded, name, git_dir FROM tasks {clause}");
        let mut statement = self.connection.prepare_cached(&query)?;
        let mut rows = statement.query(params)?;
        let mut listing = Listing::default();
        while let Some(row) = rows.next()? {
            let id = TaskId(row.get(0)?);
            match self.load(id, row.get_ref(1)?.as_str().unwrap_or_default()) {
                Ok(task) => listing.tasks.push(task),
                Err(error) => listing.unreadable.push(Unreadable {
                    id,
                    name: row.get(2)?,
                    git_dir: row.get::<_, String>(3)?.into(),
                    reason: error.message,
                }),
            }
        }
        Ok(listing)
    }

    /// Decodes a task from the JSON in its row, or replays its events if that is damaged or
    /// outdated.
    fn load(&self, id: TaskId, row: &str) -> Result<Task> {
        match decode::<Task>(row) {
            Ok(task) if task.fold_version >= FOLD_VERSION => Ok(task),
            // An outdated row is still better than nothing, if an event is damaged.
            cached => self.replay(id, row).or_else(|error| cached.map_err(|_| error)),
        }
    }

    /// Folds the task's events from the first.
    fn replay(&self, id: TaskId, row: &str) -> Result<Task> {
        let events = self.timed_events(id)?;
        let RowOnly { spec, since } = decode(row).unwrap_or_default();
        let agent_in_row = spec.as_ref().map(|spec| spec.agent.clone());
        let recorded_spec = events.iter().find_map(|(.., event)| match event {
            Event::Created(spec) | Event::Planned { spec, .. } => Some((**spec).clone()),
            _ => None,
        });
        let (Some(spec), Some((_, began, first))) = (recorded_spec.or(spec), events.first()) else {
            return Err(Error::new(Code::Ledger, "its row is damaged, and no event describes it"));
        };
        let mut task = match first {
            Event::Created(_) => Task::new(id, spec, *began),
            _ => Task::planned(id, spec, *began),
        };
        for (cursor, at, event) in &events {
            task.apply(event, *cursor, *at);
        }
        task.since = since.unwrap_or(task.since);
        // A fleet of format 1 does not know `is_read_only`, and may still read this row.
        if let Some(stored) = agent_in_row
            && task.spec.agent.is_read_only
            && stored.profile == task.spec.agent.profile
        {
            task.spec.agent.kind = stored.kind;
        }
        Ok(task)
    }

    fn timed_events(&self, id: TaskId) -> Result<Vec<(Cursor, Timestamp, Event)>> {
        let query =
            "SELECT cursor, json_quote(at), body FROM events WHERE task = ? ORDER BY cursor";
        let mut statement = self.connection.prepare_cached(query)?;
        statement
            .query_and_then([id.0], |row| {
                let (at, body): (String, String) = (row.get(1)?, row.get(2)?);
                Ok((Cursor(row.get(0)?), decode(&at)?, decode(&body)?))
            })?
            .collect()
    }

    /// Writes the task's row. The caller has begun a transaction.
    pub(super) fn store(&self, task: &Task) -> Result<()> {
        let update = "UPDATE tasks SET git_dir = ?, retired = ?, port = ?, folded = ? WHERE id = ?";
        let git_dir = task.spec.repo.git_dir.to_string_lossy();
        let is_retired = task.retirement().is_some();
        let values = params![git_dir, is_retired, task.spec.port, encode(task)?, task.id.0];
        self.connection.prepare_cached(update)?.execute(values)?;
        Ok(())
    }

    /// The tasks whose rows disagree with their events, each as its events give it. A row that an
    /// older host has written since the upgrade is merely outdated, and does not count.
    pub fn wrong_rows(&self) -> Result<Vec<Task>> {
        let is_wrong = |task: &Task, row: &str| match decode::<Task>(row) {
            Ok(cached) => cached.fold_version == FOLD_VERSION && cached != *task,
            Err(_) => true,
        };
        self.read_snapshot(|| self.replay_where(is_wrong)).map(|(tasks, _)| tasks)
    }

    /// Writes every row again from its events.
    pub fn rebuild_rows(&self) -> Result<()> {
        let writing = self.begin_write()?;
        self.store_replayed()?;
        Ok(writing.transaction.commit()?)
    }

    /// Writes every row again from its events, inside the caller's transaction.
    pub(super) fn store_replayed(&self) -> Result<()> {
        self.replay_where(|_, _| true)?.iter().try_for_each(|task| self.store(task))
    }

    /// Replays every task, and keeps those that `wanted` accepts, given the task and its row's
    /// JSON. A task whose events cannot be read is skipped; [`Self::select`] reports it.
    fn replay_where(&self, wanted: impl Fn(&Task, &str) -> bool) -> Result<Vec<Task>> {
        let mut statement = self.connection.prepare("SELECT id, folded FROM tasks")?;
        let mut rows = statement.query([])?;
        let mut tasks = Vec::new();
        while let Some(row) = rows.next()? {
            let cached = row.get_ref(1)?.as_str().unwrap_or_default();
            if let Ok(task) = self.replay(TaskId(row.get(0)?), cached)
                && wanted(&task, cached)
            {
                tasks.push(task);
            }
        }
        Ok(tasks)
    }

    /// Deletes an unreadable task's row, which frees its name and its ports. Its events stay.
    pub fn drop_unreadable(&self, task: &Unreadable) -> Result<()> {
        let writing = self.begin_write()?;
        self.connection.execute("DELETE FROM tasks WHERE id = ?", [task.id.0])?;
        Ok(writing.transaction.commit()?)
    }
}
