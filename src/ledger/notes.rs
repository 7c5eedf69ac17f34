//! The owner's decisions, which outlive any conversation.

use std::path::Path;

use jiff::Timestamp;
use rusqlite::params;
use serde::Serialize;

use super::Ledger;
use crate::error::Result;
use fleet_model::{NoteId, TaskId};

#[derive(Debug, Serialize)]
pub struct Note {
    pub id: NoteId,
    pub text: String,
    pub task: Option<String>,
    pub at: String,
    pub carried: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lifetime {
    UntilDropped,
    OfTask(TaskId),
    UntilNextCarry,
}

impl Ledger {
    pub fn add_note(&self, git_dir: &Path, text: &str, lifetime: Lifetime) -> Result<NoteId> {
        let (writing, git_dir) = (self.write()?, git_dir.to_string_lossy());
        let (task, carried) = match lifetime {
            Lifetime::OfTask(task) => (Some(task.0), false),
            other => (None, other == Lifetime::UntilNextCarry),
        };

        let mut insert =
            self.connection.prepare("INSERT INTO notes VALUES (NULL, ?, ?, ?, ?, ?)")?;
        let id =
            insert.insert(params![git_dir, task, Timestamp::now().to_string(), carried, text])?;
        writing.transaction.commit()?;
        Ok(NoteId(id))
    }

    /// Oldest first, without those of tasks that are retired or undone.
    pub fn notes(&self, git_dir: &Path) -> Result<Vec<Note>> {
        let mut statement = self.connection.prepare(
            "SELECT notes.id, text, name, at, carried FROM notes LEFT JOIN tasks ON tasks.id = task
             WHERE notes.git_dir = ?1 AND (task IS NULL OR NOT retired)
             AND (NOT carried OR notes.id = (SELECT max(id) FROM notes WHERE git_dir = ?1 AND carried)) ORDER BY notes.id",
        )?;
        let notes = statement.query_map([git_dir.to_string_lossy()], |row| {
            Ok(Note {
                id: NoteId(row.get(0)?),
                text: row.get(1)?,
                task: row.get(2)?,
                at: row.get(3)?,
                carried: row.get(4)?,
            })
        })?;
        Ok(notes.collect::<rusqlite::Result<_>>()?)
    }

    pub fn drop_note(&self, id: NoteId) -> Result<()> {
        let writing = self.write()?;
        self.connection.execute("DELETE FROM notes WHERE id = ?", [id.0])?;
        Ok(writing.transaction.commit()?)
    }

    /// Until then the earlier ones are only hidden, in case the rollover fails.
    pub fn drop_carried_before(&self, git_dir: &Path, id: NoteId) -> Result<()> {
        let writing = self.write()?;
        self.connection.execute(
            "DELETE FROM notes WHERE git_dir = ? AND carried AND id < ?",
            params![git_dir.to_string_lossy(), id.0],
        )?;
        Ok(writing.transaction.commit()?)
    }
}
