//! Which tasks wait for which.

use std::collections::HashMap;

use super::Task;

/// For each task, those among `tasks` that it comes after.
pub fn dependency_edges(tasks: &[&Task]) -> Vec<Vec<usize>> {
    let indices: HashMap<_, _> =
        tasks.iter().map(|it| (&it.spec.repo.git_dir, it.name())).zip(0..).collect();
    let awaited = |task: &&Task| {
        let names = task.run.settings.iter().flat_map(|settings| &settings.after);
        names.filter_map(|name| indices.get(&(&task.spec.repo.git_dir, name)).copied()).collect()
    };
    tasks.iter().map(awaited).collect()
}
