//! Keeps a main agent from walking away from workers that nothing waits on.

use std::fs;

use super::Fleet;
use crate::error::{Context, Result};
use crate::system::files;
use crate::system::lock::{self, Lock};
use fleet_model::Task;

impl Fleet {
    /// The running tasks that nothing waits on, unless this session has been told of them all.
    pub fn unattended_tasks(&self, session: &str) -> Result<Vec<Task>> {
        let (repo, state) = (self.repo_paths()?, &self.ledger.dir);
        let mut tasks = self.find_tasks(&[], false)?;
        tasks.retain(|task| {
            !task.is_at_rest() && task.spec.headless.is_none() && !task.is_of_goal()
        });
        if tasks.is_empty()
            || fs::read_to_string(state.rolled_over_session(&repo))
                .is_ok_and(|relieved| relieved == session)
            || self.is_driven(&repo)?
            || lock::has_sharers(&state.waiting_lock(&repo))?
        {
            return Ok(Vec::new());
        }
        let path = state.reminders(&repo);
        let given =
            files::optional(fs::read_to_string(&path)).at("read", &path)?.unwrap_or_default();
        let due =
            tasks.iter().map(|task| format!("{session} {} {}\n", task.id, task.messages.next));
        let new: String = due.filter(|reminder| !given.contains(reminder)).collect();
        if new.is_empty() {
            return Ok(Vec::new());
        }
        files::replace(&path, &(given + &new)).map(|()| tasks)
    }

    /// While this is held, something waits on the repository's tasks.
    pub(super) fn mark_waiting(&self) -> Result<Option<Lock>> {
        let Ok(repo) = self.repo_paths() else { return Ok(None) };
        files::remove_tree(&self.ledger.dir.reminders(&repo))?;
        Lock::acquire_shared(&self.ledger.dir.waiting_lock(&repo)).map(Some)
    }
}
