//! The shape of a plan. A task is its index, and `after[task]` lists those that it waits for.

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Position {
    /// The longest chain of tasks before it.
    pub depth: u32,
    /// The longest chain of tasks behind it.
    pub chain: u32,
}

/// Each task's place, or else a cycle, in which each waits for the next.
pub fn positions(after: &[Vec<usize>]) -> Result<Vec<Position>, Vec<usize>> {
    let mut dependents = vec![Vec::new(); after.len()];
    for (task, awaited) in after.iter().enumerate() {
        awaited.iter().for_each(|&other| dependents[other].push(task));
    }
    let mut unmet: Vec<_> = after.iter().map(Vec::len).collect();
    let mut ready: Vec<_> = (0..after.len()).filter(|&task| unmet[task] == 0).collect();
    let (mut positions, mut sorted) = (vec![Position::default(); after.len()], Vec::new());
    while let Some(task) = ready.pop() {
        sorted.push(task);
        for &next in &dependents[task] {
            positions[next].depth = positions[next].depth.max(positions[task].depth + 1);
            unmet[next] -= 1;
            ready.extend((unmet[next] == 0).then_some(next));
        }
    }
    if let Some(stuck) = unmet.iter().position(|count| *count > 0) {
        let onward = |task: &usize| after[*task].iter().copied().find(|&other| unmet[other] > 0);
        // A walk this long has left whatever only leads to the cycle.
        let start = std::iter::successors(Some(stuck), onward).nth(after.len()).unwrap_or(stuck);
        let rest = std::iter::successors(onward(&start), onward).take_while(|task| *task != start);
        let mut cycle: Vec<_> = [start].into_iter().chain(rest).collect();
        let first = (0..cycle.len()).min_by_key(|&place| cycle[place]).unwrap_or(0);
        cycle.rotate_left(first);
        return Err(cycle);
    }
    for &task in sorted.iter().rev() {
        positions[task].chain =
            dependents[task].iter().map(|&next| positions[next].chain + 1).max().unwrap_or(0);
    }
    Ok(positions)
}

/// The tasks as a tree, in which each hangs under the last that it has to wait for. Each comes
/// with the lines to draw before its name.
pub fn outline(after: &[Vec<usize>]) -> Vec<(String, usize)> {
    const DEEPEST: usize = 12;
    let positions = self::positions(after).unwrap_or_default();
    let mut children = vec![Vec::new(); after.len()];
    let mut unvisited = Vec::new();
    for (task, awaited) in after.iter().enumerate().rev() {
        match awaited
            .iter()
            .filter(|_| !positions.is_empty())
            .max_by_key(|&&other| positions[other].depth)
        {
            Some(&parent) => children[parent].push(task),
            None => unvisited.push((task, String::new(), String::new())),
        }
    }
    let mut lines = Vec::new();
    while let Some((task, before_it, below_it)) = unvisited.pop() {
        lines.push((before_it, task));
        let is_too_deep = below_it.chars().count() >= 3 * DEEPEST;
        for (from_last, &child) in children[task].iter().enumerate() {
            let (twig, trunk) =
                if from_last == 0 { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            let trunk = if is_too_deep { "" } else { trunk };
            unvisited.push((child, format!("{below_it}{twig}"), format!("{below_it}{trunk}")));
        }
    }
    lines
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
    fn the_outline_hangs_a_task_under_its_deepest_dependency() {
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
