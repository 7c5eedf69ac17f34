//! Lists the repositories that have tasks, and updates the ledger when a repository is moved.

use std::path::{Path, PathBuf};

use fleet_model::{Event, RepoPaths, Task};
use rusqlite::params;

use super::Ledger;
use crate::error::Result;
use crate::ledger::Retired;

impl Ledger {
    /// The git directory of each repository that has a task which is not retired.
    pub fn repositories(&self) -> Result<Vec<PathBuf>> {
        let query = "SELECT DISTINCT git_dir FROM tasks INDEXED BY current_tasks WHERE NOT retired";
        let mut statement = self.connection.prepare_cached(query)?;
        let dirs = statement.query_map([], |row| row.get::<_, String>(0).map(PathBuf::from))?;
        Ok(dirs.collect::<rusqlite::Result<_>>()?)
    }

    /// Any current task of the repository whose worktree exists. Only three tasks are tried, so
    /// `None` does not prove that there is no such task.
    pub fn task_with_worktree(&self, git_dir: &Path) -> Result<Option<Task>> {
        let clause =
            "INDEXED BY current_tasks WHERE NOT retired AND git_dir = ? AND port NOT NULL LIMIT 3";
        let listing = self.select(clause, [git_dir.to_string_lossy()])?;
        Ok(listing.tasks.into_iter().find(|task| task.spec.worktree.exists()))
    }

    /// The path of the main checkout, as a current task recorded it. `None` if the repository has
    /// no current task.
    pub fn last_root(&self, git_dir: &Path) -> Result<Option<PathBuf>> {
        let clause = "INDEXED BY current_tasks WHERE NOT retired AND git_dir = ? LIMIT 1";
        let listing = self.select(clause, [git_dir.to_string_lossy()])?;
        Ok(listing.tasks.into_iter().next().map(|task| task.spec.repo.root))
    }

    /// Moves the tasks, events and notes of the repository whose git directory was `from` to `to`.
    pub fn move_repository(&self, from: &Path, to: &RepoPaths) -> Result<()> {
        let writing = self.begin_write()?;
        let mut hosts_to_wake = Vec::new();
        for task in self.tasks(Some(from), Retired::Include)? {
            self.append(task, vec![Event::Moved(to.clone())], &mut hosts_to_wake)?;
        }
        let dirs = params![to.git_dir.to_string_lossy(), from.to_string_lossy()];
        for table in ["tasks", "events", "notes"] {
            let update = format!("UPDATE {table} SET git_dir = ? WHERE git_dir = ?");
            self.connection.execute(&update, dirs)?;
        }
        self.commit_and_wake(writing, &hosts_to_wake)
    }
}
