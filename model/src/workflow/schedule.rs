//! Decides which of the tasks' own actions may go ahead now, given their dependencies and the limit
//! on jobs.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::Action;
use crate::base::TaskName;
use crate::base::text::some_of;
use crate::task::{RunSettings, State, Task, TaskSource};

/// How many tasks may have an agent at work at once, unless the user says otherwise.
pub const DEFAULT_JOBS: usize = 4;

/// A task of a run, with its next action.
pub struct Step<'a> {
    pub task: &'a Task,
    pub action: Action,
    /// Whether the run is already carrying the action out.
    pub is_under_way: bool,
}

impl Step<'_> {
    fn settings(&self) -> Option<&RunSettings> {
        self.task.run.settings.as_ref()
    }

    fn dependencies(&self) -> &[TaskName] {
        self.settings().map_or(&[], |settings| &settings.after)
    }

    /// Whether the action would start the task, or restart a parked task.
    fn is_new(&self) -> bool {
        matches!(self.action, Action::Start | Action::Draft | Action::Unpark) && !self.is_under_way
    }

    fn is_merge(&self) -> bool {
        matches!(self.action, Action::Merge | Action::MergePull)
    }

    /// Whether the task was spawned by hand. Its dependency is then the task whose branch it
    /// started from, and holds back its merge instead of its start.
    fn is_stacked(&self) -> bool {
        self.settings().is_some_and(|settings| settings.source == TaskSource::Spawned)
    }

    fn is_solo(&self) -> bool {
        self.settings().is_some_and(|settings| settings.solo)
    }

    /// Whether the task has started, and is still on its way to a merge without a person's help.
    fn is_in_flight(&self) -> bool {
        match self.action {
            Action::Wait | Action::AwaitCi => true,
            Action::Settle | Action::Retire | Action::Post | Action::Goal(_) => false,
            _ => self.action.is_actionable() && !self.is_new(),
        }
    }

    fn holds_slot(&self) -> bool {
        match self.action {
            Action::Wait => !self.task.is_at_rest(),
            // The slot is kept for the reviewer, who would otherwise wait for a whole other task.
            Action::Verify => self.task.wants_review(),
            _ => self.is_under_way && self.action.needs_slot(),
        }
    }
}

/// Replaces each action that cannot go ahead now with [`Action::Queue`] or [`Action::Stranded`].
///
/// `merged` names the dependencies that have been merged. `jobs` is the number of slots, which is
/// how many tasks may have an agent at work at once.
pub fn coordinate(steps: &mut [Step], merged: &HashSet<TaskName>, jobs: usize) {
    mark_stranded(steps, merged);
    let mut scheduler = Scheduler::new(steps, merged, jobs);

    // Tasks that have started go first, and then those that hold up the longest chain.
    let mut waiting: Vec<_> = steps.iter_mut().filter(|step| !step.is_under_way).collect();
    waiting.sort_by_key(|step| (step.is_new(), Reverse(step.settings().map_or(0, |it| it.chain))));
    for step in waiting {
        if let Err(why) = scheduler.admit(step) {
            step.action = Action::Queue(why);
        }
    }
}

/// Tracks what the steps that are under way or already admitted leave free for the next step.
struct Scheduler<'a> {
    merged: &'a HashSet<TaskName>,
    free_slots: usize,
    any_in_flight: bool,
    is_merging: bool,
    /// The task that runs alone, or is next in line to do so.
    solo: Option<&'a TaskName>,
}

impl<'a> Scheduler<'a> {
    fn new(steps: &[Step<'a>], merged: &'a HashSet<TaskName>, jobs: usize) -> Self {
        let solo = steps.iter().find(|step| step.is_solo() && step.is_in_flight());
        Self {
            merged,
            free_slots: jobs.saturating_sub(steps.iter().filter(|step| step.holds_slot()).count()),
            any_in_flight: steps.iter().any(Step::is_in_flight),
            is_merging: steps.iter().any(|step| step.is_under_way && step.is_merge()),
            solo: solo.map(|step| step.task.name()),
        }
    }

    /// Reserves what the step needs. The error says what the step has to wait for.
    fn admit(&mut self, step: &Step<'a>) -> Result<(), String> {
        if step.is_merge() {
            return self.admit_merge(step);
        }
        if !step.action.needs_slot() {
            return Ok(());
        }
        if step.is_new() {
            self.admit_new_task(step)?;
        }
        if self.free_slots == 0 {
            return Err("waits for a free slot".into());
        }
        self.free_slots -= 1;
        self.any_in_flight = true;
        Ok(())
    }

    fn admit_merge(&mut self, step: &Step) -> Result<(), String> {
        if step.is_stacked()
            && let Some(names) = self.unmerged_dependencies(step)
        {
            return Err(format!("waits for {names}, which it is built on"));
        }
        if self.is_merging {
            return Err("waits for another merge".into());
        }
        self.is_merging = true;
        Ok(())
    }

    fn admit_new_task(&mut self, step: &Step<'a>) -> Result<(), String> {
        if let Some(names) = self.unmerged_dependencies(step) {
            return Err(format!("waits for {names}"));
        }
        if let Some(solo) = self.solo {
            return Err(format!("waits for {solo}, which runs alone"));
        }
        if step.is_solo() {
            // This holds later tasks back even while the solo task waits, so that its turn comes.
            self.solo = Some(step.task.name());
            if self.any_in_flight {
                return Err("waits to run alone".into());
            }
        }
        Ok(())
    }

    /// Lists the step's unmerged dependencies for display. `None` means that all are merged.
    fn unmerged_dependencies(&self, step: &Step) -> Option<String> {
        let unmerged = step.dependencies().iter().filter(|name| !self.merged.contains(name));
        let names: Vec<_> = unmerged.map(TaskName::as_str).collect();
        (!names.is_empty()).then(|| some_of(&names))
    }
}

/// Marks each new task that depends, directly or through other new tasks, on a task that will never
/// be merged because it has failed, is retired or does not exist.
fn mark_stranded(steps: &mut [Step], merged: &HashSet<TaskName>) {
    let may_still_merge: HashSet<_> = steps
        .iter()
        .filter(|step| !matches!(step.task.state(), State::Failed | State::Retired))
        .map(|step| step.task.name())
        .collect();
    let mut dependents: HashMap<TaskName, Vec<usize>> = HashMap::new();
    for (index, step) in steps.iter().enumerate().filter(|(_, step)| step.is_new()) {
        for name in step.dependencies() {
            dependents.entry(name.clone()).or_default().push(index);
        }
    }
    // Each entry is a task that will never be merged, and the task that is the root cause of that.
    let mut unvisited: Vec<_> = dependents
        .keys()
        .filter(|name| !may_still_merge.contains(name) && !merged.contains(name))
        .map(|name| (name.clone(), name.clone()))
        .collect();
    // Sorted so that a task with several causes always names the same cause.
    unvisited.sort();
    while let Some((name, cause)) = unvisited.pop() {
        for index in dependents.remove(&name).unwrap_or_default() {
            steps[index].action =
                Action::Stranded(format!("it depends on {cause}, which was not merged"));
            unvisited.push((steps[index].task.name().clone(), cause.clone()));
        }
    }
}
