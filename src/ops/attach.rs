use fleet_runners::Focus;

use crate::error::Result;
use crate::model::Task;

pub fn focus(task: &Task) -> Result<Focus> {
    Ok(task.spec.runner.runner().focus(super::read::pane_of(task)?)?)
}
