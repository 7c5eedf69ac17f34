//! Appends to the table `events`, and queries it.

use std::collections::HashSet;
use std::path::Path;

use fleet_model::{Cursor, Event, Landing, MergeStage, Task, TaskId};
use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Params, params};
use serde::Serialize;

use super::{Ledger, decode, encode};
use crate::error::Result;

/// An event as `fleet events` shows it, with the task's state and summary just after the event.
#[derive(Debug, Serialize)]
pub struct Entry {
    pub cursor: Cursor,
    pub at: String,
    pub repo: String,
    pub task: String,
    pub event: String,
    pub state: String,
    pub summary: String,
    /// Whether this event made the task need the user.
    pub needs_you: bool,
}

/// Adds an event to the log. `task` already has the event applied.
pub(super) fn append(
    connection: &Connection,
    task: &Task,
    event: &Event,
    cursor: Cursor,
    at: Timestamp,
    needs_you: bool,
) -> Result<()> {
    connection
        .prepare_cached("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?
        .execute(params![
            cursor.0,
            at.to_string(),
            task.id.0,
            task.spec.repo.git_dir.to_string_lossy(),
            task.spec.repo.root.to_string_lossy(),
            task.name().as_str(),
            event.name(),
            task.state().to_string(),
            task.summary(),
            needs_you,
            encode(event)?,
        ])?;
    Ok(())
}

/// Whether `event` is an obstructed merge that says the same as the task's last call for the user, with
/// no new work or request for a retry since. A run that stays repeats such a merge by itself.
pub(super) fn repeats_obstruction(
    connection: &Connection,
    task: &Task,
    event: &Event,
) -> Result<bool> {
    if !matches!(event, Event::Landing(Landing { stage: MergeStage::MergeObstructed(_), .. })) {
        return Ok(false);
    }
    let query = "SELECT kind = ? AND summary = ? FROM events \
                 WHERE task = ? AND (calls OR kind IN ('verified', 'retried', 'merged')) \
                 ORDER BY cursor DESC LIMIT 1";
    let values = params![event.name(), task.summary(), task.id.0];
    Ok(connection.query_row(query, values, |row| row.get(0)).optional()?.unwrap_or(false))
}

impl Ledger {
    /// Up to 1,000 events after the cursor `after`, oldest first. They are those of one repository,
    /// or with `None` of all.
    pub fn entries(&self, git_dir: Option<&Path>, after: Cursor) -> Result<Vec<Entry>> {
        let page = "WHERE cursor > ?1 AND (?2 IS NULL OR git_dir = ?2) ORDER BY cursor LIMIT 1000";
        self.select_entries(page, params![after.0, git_dir.map(Path::to_string_lossy)])
    }

    /// The newest `count` of a task's events, oldest first.
    pub fn last_entries(&self, task: TaskId, count: usize) -> Result<Vec<Entry>> {
        let newest = "WHERE task = ? ORDER BY cursor DESC LIMIT ?";
        let mut entries = self.select_entries(newest, params![task.0, count as i64])?;
        entries.reverse();
        Ok(entries)
    }

    /// Loads the events that match `clause`, the SQL that follows `FROM events`.
    pub(super) fn select_entries(&self, clause: &str, params: impl Params) -> Result<Vec<Entry>> {
        let mut statement = self.connection.prepare_cached(&format!(
            "SELECT cursor, at, root, name, kind, state, summary, calls FROM events {clause}"
        ))?;
        let entries = statement.query_map(params, |row| {
            Ok(Entry {
                cursor: Cursor(row.get(0)?),
                at: row.get(1)?,
                repo: row.get(2)?,
                task: row.get(3)?,
                event: row.get(4)?,
                state: row.get(5)?,
                summary: row.get(6)?,
                needs_you: row.get(7)?,
            })
        })?;
        Ok(entries.collect::<rusqlite::Result<_>>()?)
    }

    /// The tasks that have an event after this cursor.
    pub fn changed_since(&self, after: Cursor) -> Result<HashSet<TaskId>> {
        let mut statement =
            self.connection.prepare_cached("SELECT task FROM events WHERE cursor > ?")?;
        let ids = statement.query_map([after.0], |row| row.get(0).map(TaskId))?;
        Ok(ids.collect::<rusqlite::Result<_>>()?)
    }

    /// A task's events after the cursor `after`, up to and including `last`.
    pub fn between(&self, task: TaskId, after: Cursor, last: Cursor) -> Result<Vec<Event>> {
        let query =
            "SELECT body FROM events WHERE task = ? AND cursor > ? AND cursor <= ? ORDER BY cursor";
        let mut statement = self.connection.prepare(query)?;
        statement
            .query_and_then([task.0, after.0, last.0], |row| decode(&row.get::<_, String>(0)?))?
            .collect()
    }

    /// Passes each of a task's events to `visit`, oldest first. A damaged event is skipped.
    pub fn each_event(
        &self,
        task: TaskId,
        mut visit: impl FnMut(Cursor, Timestamp, Event),
    ) -> Result<()> {
        let query = "SELECT cursor, at, body FROM events WHERE task = ? ORDER BY cursor";
        let mut statement = self.connection.prepare(query)?;
        let mut rows = statement.query([task.0])?;
        while let Some(row) = rows.next()? {
            let (at, body): (String, String) = (row.get(1)?, row.get(2)?);
            if let (Ok(at), Ok(event)) = (at.parse(), decode(&body)) {
                visit(Cursor(row.get(0)?), at, event);
            }
        }
        Ok(())
    }

    /// The events of an advisor's goal, in order, each with its time.
    pub fn goal_events(&self, advisor: TaskId) -> Result<Vec<(Cursor, String, Event)>> {
        let query = "SELECT cursor, at, body FROM events \
                     WHERE task = ? AND kind GLOB 'goal_*' ORDER BY cursor";
        let mut statement = self.connection.prepare(query)?;
        statement
            .query_and_then([advisor.0], |row| {
                Ok((Cursor(row.get(0)?), row.get(1)?, decode(&row.get::<_, String>(2)?)?))
            })?
            .collect()
    }

    /// Every merge of the repository's tasks, oldest first. A damaged event is skipped.
    pub fn merges(&self, git_dir: &Path) -> Result<Vec<(Cursor, TaskId, Landing)>> {
        let query = "SELECT cursor, task, body FROM events \
                     WHERE kind = 'merged' AND git_dir = ? ORDER BY cursor";
        let mut statement = self.connection.prepare_cached(query)?;
        let mut rows = statement.query([git_dir.to_string_lossy()])?;
        let mut merges = Vec::new();
        while let Some(row) = rows.next()? {
            if let Ok(Event::Landing(landing)) = decode(&row.get::<_, String>(2)?) {
                merges.push((Cursor(row.get(0)?), TaskId(row.get(1)?), landing));
            }
        }
        Ok(merges)
    }

    /// The event at this cursor.
    pub fn event(&self, cursor: Cursor) -> Result<Event> {
        let query = "SELECT body FROM events WHERE cursor = ?";
        decode(&self.connection.query_row(query, [cursor.0], |row| row.get::<_, String>(0))?)
    }

    /// Goes through a task's events, newest first, and returns the first `Some` that `pick` gives.
    pub fn latest<T>(
        &self,
        task: TaskId,
        mut pick: impl FnMut(Event) -> Option<T>,
    ) -> Result<Option<T>> {
        let mut statement = self
            .connection
            .prepare_cached("SELECT body FROM events WHERE task = ? ORDER BY cursor DESC")?;
        let mut rows = statement.query([task.0])?;
        while let Some(row) = rows.next()? {
            if let Some(picked) = pick(decode(&row.get::<_, String>(0)?)?) {
                return Ok(Some(picked));
            }
        }
        Ok(None)
    }
}
