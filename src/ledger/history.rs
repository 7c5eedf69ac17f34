//! The log of events.

use std::path::Path;

use jiff::Timestamp;
use rusqlite::{Connection, Params, params};
use serde::Serialize;

use super::{Ledger, decode, encode};
use crate::error::Result;
use fleet_model::{Cursor, Event, Landing, Task, TaskId};

/// An event as `fleet events` shows it, with the state and summary that it left.
#[derive(Debug, Serialize)]
pub struct Entry {
    pub cursor: Cursor,
    pub at: String,
    pub repo: String,
    pub task: String,
    pub event: String,
    pub state: String,
    pub summary: String,
    /// Whether this event is what made the task need the person.
    pub needs_you: bool,
}

pub(super) fn append(
    connection: &Connection,
    task: &Task,
    event: &Event,
    cursor: Cursor,
    at: Timestamp,
    calls: bool,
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
            calls,
            encode(event)?,
        ])?;
    Ok(())
}

impl Ledger {
    /// The next page of one repository's events, or of everyone's.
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

    /// A task's events after one cursor, up to and with another.
    pub fn between(&self, task: TaskId, after: Cursor, last: Cursor) -> Result<Vec<Event>> {
        let query =
            "SELECT body FROM events WHERE task = ? AND cursor > ? AND cursor <= ? ORDER BY cursor";
        let mut statement = self.connection.prepare(query)?;
        statement
            .query_and_then([task.0, after.0, last.0], |row| decode(&row.get::<_, String>(0)?))?
            .collect()
    }

    /// The events of an advisor's goal, in order, each with its time.
    pub fn goal_events(&self, advisor: TaskId) -> Result<Vec<(Cursor, String, Event)>> {
        let query = "SELECT cursor, at, body FROM events WHERE task = ? AND kind GLOB 'goal_*' ORDER BY cursor";
        let mut statement = self.connection.prepare(query)?;
        statement
            .query_and_then([advisor.0], |row| {
                Ok((Cursor(row.get(0)?), row.get(1)?, decode(&row.get::<_, String>(2)?)?))
            })?
            .collect()
    }

    /// Every merge that the repository's tasks have had, oldest first. A damaged one is left out.
    pub fn merges(&self, git_dir: &Path) -> Result<Vec<(Cursor, TaskId, Landing)>> {
        let query = "SELECT cursor, task, body FROM events WHERE kind = 'merged' AND git_dir = ? ORDER BY cursor";
        let mut statement = self.connection.prepare_cached(query)?;
        let (mut rows, mut merges) = (statement.query([git_dir.to_string_lossy()])?, Vec::new());
        while let Some(row) = rows.next()? {
            if let Ok(Event::Landing(landing)) = decode(&row.get::<_, String>(2)?) {
                merges.push((Cursor(row.get(0)?), TaskId(row.get(1)?), landing));
            }
        }
        Ok(merges)
    }

    pub fn event(&self, cursor: Cursor) -> Result<Event> {
        let query = "SELECT body FROM events WHERE cursor = ?";
        decode(&self.connection.query_row(query, [cursor.0], |row| row.get::<_, String>(0))?)
    }

    /// The first of a task's events, newest first, from which `pick` makes something.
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
