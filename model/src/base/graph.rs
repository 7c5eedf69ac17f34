//! The dependency graph of a plan. A task is an index, and `after[task]` lists the tasks that it
//! waits for.

use std::iter::successors;

/// Where a task is in the dependency graph.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Position {
    /// The length of the longest chain of tasks that this task waits for.
    pub depth: u32,
    /// The length of the longest chain of tasks that wait for this task.
    pub chain: u32,
}

/// Computes each task's position. The error is a cycle, in which each task waits for the next.
pub fn positions(after: &[Vec<usize>]) -> Result<Vec<Position>, Vec<usize>> {
    let mut dependents = vec![Vec::new(); after.len()];
    for (task, dependencies) in after.iter().enumerate() {
        for &dependency in dependencies {
            dependents[dependency].push(task);
        }
    }

    // A topological sort. `unmet` counts each task's dependencies that are not sorted yet.
    let mut unmet: Vec<_> = after.iter().map(Vec::len).collect();
    let mut ready: Vec<_> = (0..after.len()).filter(|&task| unmet[task] == 0).collect();
    let mut positions = vec![Position::default(); after.len()];
    let mut sorted = Vec::new();
    while let Some(task) = ready.pop() {
        sorted.push(task);
        for &next in &dependents[task] {
            positions[next].depth = positions[next].depth.max(positions[task].depth + 1);
            unmet[next] -= 1;
            if unmet[next] == 0 {
                ready.push(next);
            }
        }
    }
    if let Some(unsorted) = unmet.iter().position(|count| *count > 0) {
        return Err(cycle_reached_from(unsorted, after, &unmet));
    }

    for &task in sorted.iter().rev() {
        positions[task].chain =
            dependents[task].iter().map(|&next| positions[next].chain + 1).max().unwrap_or(0);
    }
    Ok(positions)
}

/// Follows unmet dependencies from `task` into a cycle, and lists that cycle from its lowest index.
fn cycle_reached_from(task: usize, after: &[Vec<usize>], unmet: &[usize]) -> Vec<usize> {
    let next = |task: &usize| after[*task].iter().copied().find(|&other| unmet[other] > 0);
    // After as many steps as there are tasks, the walk must be inside the cycle.
    let start = successors(Some(task), next).nth(after.len()).unwrap_or(task);
    let mut cycle = vec![start];
    cycle.extend(successors(next(&start), next).take_while(|task| *task != start));
    let lowest = (0..cycle.len()).min_by_key(|&index| cycle[index]).unwrap_or(0);
    cycle.rotate_left(lowest);
    cycle
}

/// Lays the tasks out as a tree, with each task under its deepest dependency. Each row is the tree
/// lines to draw before a task's name, and that task. A graph with a cycle gives a flat list.
pub fn outline(after: &[Vec<usize>]) -> Vec<(String, usize)> {
    const MAX_INDENT_COLUMNS: usize = 36;
    let positions = positions(after).ok();
    let parent_of = |task: usize| {
        let positions = positions.as_ref()?;
        after[task].iter().copied().max_by_key(|&other| positions[other].depth)
    };
    // Both lists are in reverse order, because `stack` is popped from its end.
    let mut children = vec![Vec::new(); after.len()];
    let mut stack = Vec::new();
    for task in (0..after.len()).rev() {
        match parent_of(task) {
            Some(parent) => children[parent].push(task),
            None => stack.push((task, String::new(), String::new())),
        }
    }
    let mut rows = Vec::new();
    while let Some((task, prefix, indent)) = stack.pop() {
        rows.push((prefix, task));
        let is_too_deep = indent.chars().count() >= MAX_INDENT_COLUMNS;
        for (from_last, &child) in children[task].iter().enumerate() {
            let (connector, more_indent) =
                if from_last == 0 { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            let more_indent = if is_too_deep { "" } else { more_indent };
            stack.push((child, format!("{indent}{connector}"), format!("{indent}{more_indent}")));
        }
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diamond_has_its_depths_and_chains() {
        let positions = positions(&[vec![], vec![0], vec![0], vec![1, 2], vec![]]).unwrap();
        let pairs: Vec<_> = positions.iter().map(|it| (it.depth, it.chain)).collect();
        assert_eq!(pairs, [(0, 2), (1, 1), (1, 1), (2, 0), (0, 0)]);
    }

    #[test]
    fn the_outline_puts_a_task_under_its_deepest_dependency() {
        let lines = outline(&[vec![], vec![0], vec![0], vec![0, 1], vec![]]);
        let drawn: Vec<_> = lines.iter().map(|(before, task)| format!("{before}{task}")).collect();
        assert_eq!(drawn, ["0", "├─ 1", "│  └─ 3", "└─ 2", "4"]);
    }

    #[test]
    fn a_cycle_is_named_without_what_leads_to_it() {
        assert_eq!(positions(&[vec![2], vec![2], vec![3], vec![4, 1], vec![]]), Err(vec![1, 2, 3]));
        assert_eq!(positions(&[vec![0]]), Err(vec![0]));
    }
}
