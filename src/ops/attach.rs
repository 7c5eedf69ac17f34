use fleet_runners::Focus;

use super::Fleet;
use crate::error::Result;
use crate::system::files;
use fleet_model::{Task, TaskId};

impl Fleet {
    pub fn focus(&self, task: &Task) -> Result<Focus> {
        let front = self.visible_task(task)?;
        Ok(fleet_runners::connect(front.spec.runner).focus(super::read::pane_of(&front)?)?)
    }

    /// The tasks that need the person, the most urgent first.
    pub fn tasks_needing_attention(&self) -> Result<Vec<Task>> {
        let mut tasks = if self.repo().is_ok() {
            self.find_tasks(&[], false)?
        } else {
            self.tasks_everywhere(false)?
        };
        tasks.retain(|task| task.alert().is_some());
        tasks.sort_by_key(Task::urgency);
        Ok(tasks)
    }

    /// Goes round those of `tasks` that have a pane, one at each call.
    pub fn next_to_visit(&self, mut tasks: Vec<Task>) -> Result<Option<Task>> {
        tasks.retain(|task| {
            self.visible_task(task).is_ok_and(|it| super::read::pane_of(&it).is_ok())
        });
        let Some(first) = tasks.first() else { return Ok(None) };
        let path = self.ledger.dir.visited(&first.spec.repo);
        let last = std::fs::read_to_string(&path).ok().and_then(|id| id.parse::<TaskId>().ok());
        let next = tasks.iter().skip_while(|task| Some(task.id) != last).nth(1).unwrap_or(first);
        files::replace(&path, &next.id.to_string())?;
        Ok(Some(next.clone()))
    }
}
