//! Stores notes: decisions of the user's that fleet keeps for later main agents, so that they
//! outlive any one conversation.

use std::path::Path;

use fleet_model::{NoteId, TaskId};
use jiff::Timestamp;
use rusqlite::params;
use serde::Serialize;

use super::Ledger;
use crate::error::Result;

/// One note of a repository.
#[derive(Debug, Serialize)]
pub struct Note {
    pub id: NoteId,
    pub text: String,
    /// The name of the task that the note is about, if any.
    pub task: Option<String>,
    pub at: String,
    /// Whether the note is the text of `fleet rollover --carry`.
    pub carried: bool,
}

/// How long a note is shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lifetime {
    /// Until the user drops the note.
    UntilDropped,
    /// Until this task is retired.
    OfTask(TaskId),
    /// Until the next `fleet rollover --carry` replaces the note.
    UntilNextCarry,
}

impl Ledger {
    /// Adds a note to the repository, and returns its id.
    pub fn add_note(&self, git_dir: &Path, text: &str, lifetime: Lifetime) -> Result<NoteId> {
        let writing = self.begin_write()?;
        let git_dir = git_dir.to_string_lossy();
        let (task, carried) = match lifetime {
            Lifetime::UntilDropped => (None, false),
            Lifetime::OfTask(task) => (Some(task.0), false),
            Lifetime::UntilNextCarry => (None, true),
        };

        let mut insert =
            self.connection.prepare("INSERT INTO notes VALUES (NULL, ?, ?, ?, ?, ?)")?;
        let id =
            insert.insert(params![git_dir, task, Timestamp::now().to_string(), carried, text])?;
        writing.transaction.commit()?;
        Ok(NoteId(id))
    }

    /// The repository's current notes, oldest first. Leaves out the notes of tasks that are retired
    /// or gone, and every carried note but the newest.
    pub fn notes(&self, git_dir: &Path) -> Result<Vec<Note>> {
        let mut statement = self.connection.prepare(
            "SELECT notes.id, text, name, at, carried FROM notes LEFT JOIN tasks ON tasks.id = task
             WHERE notes.git_dir = ?1 AND (task IS NULL OR NOT retired)
             AND (NOT carried
                  OR notes.id = (SELECT max(id) FROM notes WHERE git_dir = ?1 AND carried))
             ORDER BY notes.id",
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

    /// Deletes a note.
    pub fn drop_note(&self, id: NoteId) -> Result<()> {
        let writing = self.begin_write()?;
        self.connection.execute("DELETE FROM notes WHERE id = ?", [id.0])?;
        Ok(writing.transaction.commit()?)
    }

    /// Deletes the carried notes that are older than `id`, once a rollover has succeeded. Until
    /// then they are only hidden, so that a failed rollover does not lose them.
    pub fn drop_carried_before(&self, git_dir: &Path, id: NoteId) -> Result<()> {
        let writing = self.begin_write()?;
        self.connection.execute(
            "DELETE FROM notes WHERE git_dir = ? AND carried AND id < ?",
            params![git_dir.to_string_lossy(), id.0],
        )?;
        Ok(writing.transaction.commit()?)
    }
}
