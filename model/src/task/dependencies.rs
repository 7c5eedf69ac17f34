//! Builds the dependency graph of a set of tasks.

use std::collections::HashMap;

use super::Task;

/// For each task, the indices in `tasks` of the tasks that it waits for. This is the input of
/// [`graph`](crate::base::graph). A dependency that is not in `tasks` is left out.
pub fn dependency_edges(tasks: &[&Task]) -> Vec<Vec<usize>> {
    let indices: HashMap<_, _> =
        tasks.iter().map(|it| (&it.spec.repo.git_dir, it.name())).zip(0..).collect();
    let dependencies = |task: &&Task| {
        let names = task.run.settings.iter().flat_map(|settings| &settings.after);
        names.filter_map(|name| indices.get(&(&task.spec.repo.git_dir, name)).copied()).collect()
    };
    tasks.iter().map(dependencies).collect()
}
