//! Finds the tasks that wait for a run whose command is no longer running.

use std::collections::HashMap;

use fleet_model::Task;

use crate::error::Result;
use crate::ledger::Ledger;
use crate::ops::context::is_driven;

/// Returns those of `tasks` that a run has left unfinished, in repositories that have no driver.
pub fn undriven<'a>(
    ledger: &Ledger,
    tasks: impl IntoIterator<Item = &'a Task>,
) -> Result<Vec<&'a Task>> {
    let mut has_driver = HashMap::new();
    let mut found = Vec::new();
    for task in tasks.into_iter().filter(|task| task.awaits_run()) {
        let repo = &task.spec.repo;
        if !has_driver.contains_key(&repo.git_dir) {
            has_driver.insert(&repo.git_dir, is_driven(ledger, repo)?);
        }
        if !has_driver[&repo.git_dir] {
            found.push(task);
        }
    }
    Ok(found)
}
