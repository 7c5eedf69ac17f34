//! Tells the user of runs that have unfinished tasks and no driver, for `status` and `next`.

use std::path::PathBuf;

use fleet_model::text::some_of;
use fleet_model::{Task, TaskName};
use serde::Serialize;

use super::advice::run_command;
use crate::error::Result;
use crate::ledger::Ledger;
use crate::ops::run;

/// A run whose command has ended before its tasks were finished.
#[derive(Serialize)]
pub struct StoppedRun {
    pub repo: PathBuf,
    /// The command that continues the run, in `repo`.
    command: String,
    tasks: Vec<TaskName>,
}

impl StoppedRun {
    /// Returns the stopped runs that `tasks` belong to.
    pub fn among<'a>(
        ledger: &Ledger,
        tasks: impl IntoIterator<Item = &'a Task>,
    ) -> Result<Vec<Self>> {
        let mut runs: Vec<Self> = Vec::new();
        for task in run::undriven(ledger, tasks)? {
            let (repo, command) = (&task.spec.repo.root, run_command(task));
            match runs.iter_mut().find(|run| run.repo == *repo && run.command == command) {
                Some(run) => run.tasks.push(task.name().clone()),
                None => runs.push(Self {
                    repo: repo.clone(),
                    command,
                    tasks: vec![task.name().clone()],
                }),
            }
        }
        Ok(runs)
    }

    pub fn describe(&self) -> String {
        let names: Vec<_> = self.tasks.iter().map(TaskName::as_str).collect();
        format!("No run is driving {}. To continue: {}", some_of(&names), self.command)
    }
}
