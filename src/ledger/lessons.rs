//! Finds the tasks that have lessons, and stores which lessons the user has dropped.
//!
//! The table is created on first use. Nothing else reads it, so it needs no new format.

use std::path::Path;

use fleet_model::{Lesson, Task};
use rusqlite::params;

use super::Ledger;
use crate::error::Result;

/// A lesson belongs to the repository of its task, so it follows a repository that is moved.
const TABLE: &str =
    "CREATE TABLE IF NOT EXISTS dropped_lessons (task INTEGER NOT NULL, text TEXT NOT NULL)";

impl Ledger {
    /// Up to `count` of the repository's tasks that have lessons and have been merged at some time,
    /// the latest merge first.
    pub fn merged_tasks_with_lessons(&self, git_dir: &Path, count: usize) -> Result<Vec<Task>> {
        let merged_at = "(SELECT max(cursor) FROM events \
                         WHERE task = tasks.id AND kind IN ('merged', 'reconciled'))";
        // Searching each row's JSON for this text avoids decoding every task.
        let clause = format!(
            r#"WHERE git_dir = ? AND instr(folded, '"lessons":["') AND {merged_at} NOT NULL
               ORDER BY {merged_at} DESC LIMIT ?"#
        );
        Ok(self.select(&clause, params![git_dir.to_string_lossy(), count as i64])?.tasks)
    }

    /// The text of each of the repository's lessons that the user has dropped.
    pub fn dropped_lessons(&self, git_dir: &Path) -> Result<Vec<String>> {
        if !self.connection.table_exists(None, "dropped_lessons")? {
            return Ok(Vec::new());
        }
        let mut statement = self.connection.prepare(
            "SELECT text FROM dropped_lessons JOIN tasks ON tasks.id = task WHERE git_dir = ?",
        )?;
        let texts = statement.query_map([git_dir.to_string_lossy()], |row| row.get(0))?;
        Ok(texts.collect::<rusqlite::Result<_>>()?)
    }

    pub fn drop_lesson(&self, lesson: &Lesson) -> Result<()> {
        let writing = self.begin_write()?;
        self.connection.execute_batch(TABLE)?;
        self.connection.execute(
            "INSERT INTO dropped_lessons VALUES (?, ?)",
            params![lesson.id.task.0, lesson.text],
        )?;
        Ok(writing.transaction.commit()?)
    }
}
