//! Builds the dependency graph of a set of tasks.

use std::collections::HashMap;

use super::{Phase, Task};
use crate::base::TaskName;

impl Task {
    /// The tasks that must be merged first.
    pub fn dependencies(&self) -> &[TaskName] {
        self.run.settings.as_ref().map_or(&self.spec.after, |settings| &settings.after)
    }

    /// Whether the task was spawned with `--after`, and has not started. No run has to start it.
    pub fn awaits_earlier_tasks(&self) -> bool {
        self.phase == Phase::Planned && !self.spec.after.is_empty()
    }
}

/// For each task, the indices in `tasks` of the tasks that it waits for. This is the input of
/// [`graph`](crate::base::graph). A dependency that is not in `tasks` is left out.
pub fn dependency_edges(tasks: &[&Task]) -> Vec<Vec<usize>> {
    let indices: HashMap<_, _> =
        tasks.iter().map(|it| (&it.spec.repo.git_dir, it.name())).zip(0..).collect();
    let dependencies = |task: &&Task| {
        let names = task.dependencies().iter();
        names.filter_map(|name| indices.get(&(&task.spec.repo.git_dir, name)).copied()).collect()
    };
    tasks.iter().map(dependencies).collect()
}
