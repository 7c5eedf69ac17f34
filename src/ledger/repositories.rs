//! Which repositories the ledger has tasks in, and what changes when one is moved.

use std::path::{Path, PathBuf};

use rusqlite::params;

use super::Ledger;
use crate::error::Result;
use fleet_model::{Event, RepoPaths, Task};

impl Ledger {
    /// The git directory of each repository that has a task which is not retired.
    pub fn repositories(&self) -> Result<Vec<PathBuf>> {
        let query = "SELECT DISTINCT git_dir FROM tasks INDEXED BY current_tasks WHERE NOT retired";
        let mut statement = self.connection.prepare_cached(query)?;
        let dirs = statement.query_map([], |row| row.get::<_, String>(0).map(PathBuf::from))?;
        Ok(dirs.collect::<rusqlite::Result<_>>()?)
    }

    /// One of the repository's tasks that has a worktree of its own.
    pub fn task_with_worktree(&self, git_dir: &Path) -> Result<Option<Task>> {
        let clause =
            "INDEXED BY current_tasks WHERE NOT retired AND git_dir = ? AND port NOT NULL LIMIT 3";
        let listing = self.select(clause, [git_dir.to_string_lossy()])?;
        Ok(listing.tasks.into_iter().find(|task| task.spec.worktree.exists()))
    }

    /// The main checkout, as one of the repository's current tasks has it.
    pub fn last_root(&self, git_dir: &Path) -> Result<Option<PathBuf>> {
        let clause = "INDEXED BY current_tasks WHERE NOT retired AND git_dir = ? LIMIT 1";
        let listing = self.select(clause, [git_dir.to_string_lossy()])?;
        Ok(listing.tasks.into_iter().next().map(|task| task.spec.repo.root))
    }

    /// Gives the tasks, events and notes of the repository that was at `from` to the one at `to`.
    pub fn move_repository(&self, from: &Path, to: &RepoPaths) -> Result<()> {
        let (writing, mut hosts) = (self.write()?, Vec::new());
        for task in self.tasks(Some(from), true)? {
            self.append(task, vec![Event::Moved(to.clone())], &mut hosts)?;
        }
        let dirs = params![to.git_dir.to_string_lossy(), from.to_string_lossy()];
        for table in ["tasks", "events", "notes"] {
            let update = format!("UPDATE {table} SET git_dir = ? WHERE git_dir = ?");
            self.connection.execute(&update, dirs)?;
        }
        self.finish(writing, &hosts)
    }
}
