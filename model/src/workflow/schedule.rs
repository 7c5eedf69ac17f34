//! Which of the tasks' own actions may go ahead now, and how each task stands when none can.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::Action;
use crate::base::TaskName;
use crate::base::text::some_of;
use crate::task::{RunSettings, State, Task, TaskSource};

pub const DEFAULT_JOBS: usize = 4;

pub struct Step<'a> {
    pub task: &'a Task,
    pub action: Action,
    /// The driver is carrying the action out already.
    pub is_under_way: bool,
}

impl Step<'_> {
    fn settings(&self) -> Option<&RunSettings> {
        self.task.run.settings.as_ref()
    }

    fn after(&self) -> &[TaskName] {
        self.settings().map_or(&[], |settings| &settings.after)
    }

    fn is_new(&self) -> bool {
        matches!(self.action, Action::Start | Action::Draft | Action::Unpark) && !self.is_under_way
    }

    fn is_merge(&self) -> bool {
        matches!(self.action, Action::Merge | Action::MergePull)
    }

    /// Whether it was spawned by hand, so that `after` names the task whose branch it started from.
    fn is_stacked(&self) -> bool {
        self.settings().is_some_and(|settings| settings.source == TaskSource::Spawned)
    }

    fn is_solo(&self) -> bool {
        self.settings().is_some_and(|settings| settings.solo)
    }

    /// Begun, and on its way to a merge.
    fn is_in_flight(&self) -> bool {
        let moves =
            self.action.is_for_fleet() || matches!(self.action, Action::Wait | Action::AwaitCi);
        moves
            && !self.is_new()
            && !matches!(
                self.action,
                Action::Settle | Action::Retire | Action::Post | Action::Direct(_)
            )
    }

    fn holds_slot(&self) -> bool {
        match self.action {
            Action::Wait => !self.task.is_at_rest(),
            // Kept for its reviewer, who would otherwise wait for a whole other task.
            Action::Verify => self.task.wants_review(),
            _ => self.is_under_way && self.action.needs_slot(),
        }
    }
}

/// Turns each action that has to wait into `Queue` or `Stranded`. `merged` names the tasks that
/// others come after, and that have been merged.
pub fn coordinate(steps: &mut [Step], merged: &HashSet<TaskName>, jobs: usize) {
    strand(steps, merged);
    let mut free = jobs.saturating_sub(steps.iter().filter(|step| step.holds_slot()).count());
    let mut any_in_flight = steps.iter().any(Step::is_in_flight);
    let mut is_merging = steps.iter().any(|it| it.is_under_way && it.is_merge());
    let mut solo =
        steps.iter().find(|it| it.is_solo() && it.is_in_flight()).map(|it| it.task.name());

    // Work that is begun goes first, and then whatever holds up the longest chain.
    let mut order: Vec<_> = steps.iter_mut().filter(|step| !step.is_under_way).collect();
    order.sort_by_key(|step| (step.is_new(), Reverse(step.settings().map_or(0, |it| it.chain))));
    for step in order {
        let awaited: Vec<_> =
            step.after().iter().filter(|it| !merged.contains(it)).map(TaskName::as_str).collect();
        let obstacle = if step.is_merge() && step.is_stacked() && !awaited.is_empty() {
            Some(format!("waits for {}, which it is built on", some_of(&awaited)))
        } else if step.is_merge() {
            std::mem::replace(&mut is_merging, true).then(|| "waits for another merge".into())
        } else if !step.action.needs_slot() {
            None
        } else if step.is_new() && !awaited.is_empty() {
            Some(format!("waits for {}", some_of(&awaited)))
        } else if step.is_new()
            && let Some(solo) = solo
        {
            Some(format!("waits for {solo}, which runs alone"))
        } else if step.is_new() && step.is_solo() && {
            solo = Some(step.task.name());
            any_in_flight
        } {
            Some("waits to run alone".into())
        } else if free == 0 {
            Some("waits for a free slot".into())
        } else {
            free -= 1;
            any_in_flight = true;
            None
        };
        if let Some(why) = obstacle {
            step.action = Action::Queue(why);
        }
    }
}

fn strand(steps: &mut [Step], merged: &HashSet<TaskName>) {
    let has_hope = |step: &&Step| !matches!(step.task.state(), State::Failed | State::Retired);
    let hopeful: HashSet<_> = steps.iter().filter(has_hope).map(|step| step.task.name()).collect();
    let mut dependents: HashMap<TaskName, Vec<usize>> = HashMap::new();
    for (index, step) in steps.iter().enumerate().filter(|(_, step)| step.is_new()) {
        step.after()
            .iter()
            .for_each(|name| dependents.entry(name.clone()).or_default().push(index));
    }
    let hopeless =
        dependents.keys().filter(|name| !hopeful.contains(name) && !merged.contains(name));
    let mut unvisited: Vec<_> = hopeless.map(|name| (name.clone(), name.clone())).collect();
    unvisited.sort();
    while let Some((name, cause)) = unvisited.pop() {
        for index in dependents.remove(&name).unwrap_or_default() {
            steps[index].action =
                Action::Stranded(format!("it depends on {cause}, which was not merged"));
            unvisited.push((steps[index].task.name().clone(), cause.clone()));
        }
    }
}
