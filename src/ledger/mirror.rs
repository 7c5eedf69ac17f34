//! Stores how much of each far task's copy has been mirrored, and the id by which other machines know this ledger.
//!
//! Both tables are made when they are first needed, since no earlier release reads them.

use fleet_model::{CommitId, Cursor, Event, Task, TaskId};
use rusqlite::{OptionalExtension, params};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Ledger, decode, encode};
use crate::error::Result;
use crate::machines::protocol::Position;

const TABLES: &str = "
    CREATE TABLE IF NOT EXISTS mirrors (task INTEGER PRIMARY KEY, mirrored TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS identity (id TEXT NOT NULL);
";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Mirrored {
    pub position: Position,
    /// The commit that fleet last put the task's branch at. If the branch is elsewhere, the user has moved it.
    pub branch_at: Option<CommitId>,
}

impl Ledger {
    /// A random text that no other ledger has. Call this before any other method of this file.
    pub fn id(&self) -> Result<String> {
        self.connection.execute_batch(TABLES)?;
        let stored = || self.connection.query_row("SELECT id FROM identity", [], |row| row.get(0));
        if let Some(id) = stored().optional()? {
            return Ok(id);
        }
        let writing = self.begin_write()?;
        let insert = "INSERT INTO identity SELECT ? WHERE NOT EXISTS (SELECT 1 FROM identity)";
        self.connection.execute(insert, [Uuid::new_v4().simple().to_string()])?;
        writing.transaction.commit()?;
        Ok(stored()?)
    }

    pub fn mirrored(&self, task: TaskId) -> Result<Mirrored> {
        let mut query =
            self.connection.prepare_cached("SELECT mirrored FROM mirrors WHERE task = ?")?;
        let stored = query.query_row([task.0], |row| row.get::<_, String>(0)).optional()?;
        stored.map_or(Ok(Mirrored::default()), |json| decode(&json))
    }

    /// Records what `translate` makes of each item, given the task as the earlier ones have left it. `mirrored` is
    /// stored in the same transaction, so no event of the copy counts twice or not at all.
    pub fn mirror<T>(
        &self,
        id: TaskId,
        mirrored: &Mirrored,
        items: Vec<T>,
        mut translate: impl FnMut(&Task, T) -> Result<Vec<Event>>,
    ) -> Result<Task> {
        let writing = self.begin_write()?;
        let mut task = self.task(id)?;
        let mut hosts_to_wake = Vec::new();
        for item in items {
            let events = translate(&task, item)?;
            if !events.is_empty() {
                task = self.append(task, events, &mut hosts_to_wake)?;
            }
        }
        let store = "REPLACE INTO mirrors VALUES (?, ?)";
        self.connection.prepare_cached(store)?.execute(params![id.0, encode(mirrored)?])?;
        self.commit_and_wake(writing, &hosts_to_wake)?;
        Ok(task)
    }

    /// A task's events after the cursor `after`, oldest first.
    pub fn events_after(&self, task: TaskId, after: Cursor) -> Result<Vec<(Cursor, Event)>> {
        let query = "SELECT cursor, body FROM events WHERE task = ? AND cursor > ? ORDER BY cursor";
        let mut statement = self.connection.prepare_cached(query)?;
        statement
            .query_and_then([task.0, after.0], |row| {
                Ok((Cursor(row.get(0)?), decode(&row.get::<_, String>(1)?)?))
            })?
            .collect()
    }
}
