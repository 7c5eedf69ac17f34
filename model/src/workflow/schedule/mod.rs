//! Decides which of the tasks' own actions may go ahead now, given their dependencies and the
//! run's bounds. A run that has reached a limit uses [`wind_down`] in place of [`coordinate`].

mod capacity;
mod step;

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::num::NonZeroUsize;

use self::capacity::Capacity;
pub use self::step::Step;
use super::{Action, RunEnd, picks};
use crate::base::text::some_of;
use crate::base::{MachineName, TaskName};
use crate::task::{State, Task};

/// How many tasks may have an agent at work at once, unless the user says otherwise.
pub const DEFAULT_JOBS: usize = 4;

/// How much a run may have going on at once on one machine.
#[derive(Debug, Clone, Copy)]
pub struct Bounds {
    /// The number of slots, which is how many tasks may have an agent at work.
    slots: usize,
    /// How many tasks may be running their checks, or the checks of their merge.
    check_runs: usize,
    /// How many workers may stay alive between turns.
    idle_workers: usize,
    /// How many tasks may be merged together.
    pub merge_batch: NonZeroUsize,
}

impl Bounds {
    /// The bounds of `fleet run --jobs`.
    pub fn of_jobs(jobs: usize) -> Self {
        Self { slots: jobs, check_runs: jobs, idle_workers: jobs, merge_batch: NonZeroUsize::MIN }
    }

    /// The same kind of bounds for a machine with this many jobs. What is unbounded here stays so.
    pub fn with_jobs(self, jobs: usize) -> Self {
        let bounded = |bound| if bound == usize::MAX { bound } else { jobs };
        Self {
            slots: jobs,
            check_runs: bounded(self.check_runs),
            idle_workers: bounded(self.idle_workers),
            ..self
        }
    }

    /// Bounds on the agents at work, and on nothing else.
    pub fn of_slots(slots: usize) -> Self {
        Self {
            slots,
            check_runs: usize::MAX,
            idle_workers: usize::MAX,
            merge_batch: NonZeroUsize::MIN,
        }
    }
}

/// What the scheduler has to know beyond the steps themselves.
#[derive(Default)]
pub struct Facts {
    /// The dependencies that have been merged, or are attempts that have lost to another.
    pub merged: HashSet<TaskName>,
    /// The tasks whose idle worker has refused to end, as it does with a draft in its prompt.
    pub in_use: HashSet<TaskName>,
    /// The bounds of the far machines. Any other machine has the bounds of the run.
    pub machines: HashMap<MachineName, Bounds>,
    /// The machines that have just failed to answer.
    pub unreachable: HashSet<MachineName>,
    /// The machines on which the driver has tried to start each task.
    pub tried: HashMap<TaskName, Vec<MachineName>>,
}

impl Facts {
    fn bounds_of(&self, machine: &MachineName, of_run: Bounds) -> Bounds {
        self.machines.get(machine).copied().unwrap_or(of_run)
    }
}

/// Replaces each action that cannot go ahead now with [`Action::Queue`] or [`Action::Stranded`].
///
/// If too many workers are idle, some get [`Action::SettleSurplus`] before their own action.
pub fn coordinate(steps: &mut [Step], facts: &Facts, bounds: Bounds) {
    mark_stranded(steps, &facts.merged);
    picks::hold_back_picks(steps);
    let mut scheduler = Scheduler::new(steps, facts, bounds);
    for machine in scheduler.capacities.keys() {
        settle_surplus(steps, facts, machine, facts.bounds_of(machine, bounds));
    }

    // Merges go first, since they let dependent tasks start. Then come the other tasks that have
    // started, and in each group those that hold up the longest chain.
    let mut waiting: Vec<_> = steps.iter_mut().filter(|step| !step.is_under_way).collect();
    waiting.sort_by_key(|step| {
        (!step.is_merge(), step.is_new(), Reverse(step.settings().map_or(0, |it| it.chain)))
    });
    for step in waiting {
        if let Err(why) = scheduler.admit(step) {
            step.action = Action::Queue(why);
        }
    }
}

/// Has the idle workers beyond the bound ended, starting with those least likely to get a repair.
fn settle_surplus(steps: &mut [Step], facts: &Facts, machine: &MachineName, bounds: Bounds) {
    let stays_idle = |step: &Step| {
        let is_given_work = step.is_under_way && matches!(step.action, Action::Repair(_));
        step.machine == *machine
            && step.has_idle_worker()
            && step.has_counted_worker(facts)
            && !step.is_settling()
            && !is_given_work
    };
    let idle: Vec<_> = steps.iter_mut().filter(|step| stays_idle(step)).collect();
    let surplus = idle.len().saturating_sub(bounds.idle_workers);
    let can_end = |step: &&mut Step| {
        !step.is_under_way
            && step.task.is_at_rest()
            && step.task.is_reachable()
            && step.has_resumable_worker(facts)
    };
    let mut candidates: Vec<_> = idle.into_iter().filter(can_end).collect();
    candidates.sort_by_key(|step| (step.chance_of_repair(), step.task.since));
    for step in candidates.into_iter().take(surplus) {
        step.action = Action::SettleSurplus;
    }
}

/// What a task does in place of its own `action` once its run has reached a limit.
pub fn action_at_limit(task: &Task, action: Action) -> Action {
    if task.is_at_rest() {
        action
    } else if task.is_reachable() {
        Action::Suspend
    } else {
        Action::Queue(format!("its worker goes on, since {} cannot be reached", task.machine()))
    }
}

/// Holds back everything that would set an agent to work, run a check or wait, because the run has
/// reached a limit. Actions that are under way go on, and so do those that only tidy up.
pub fn wind_down(steps: &mut [Step], facts: &Facts, limit: RunEnd) {
    mark_stranded(steps, &facts.merged);
    for step in steps.iter_mut().filter(|step| !step.is_under_way) {
        let due = match step.action {
            Action::Draft | Action::Start => "it could start",
            Action::Verify => "its checks",
            Action::Pick => "an attempt was picked",
            Action::Review => "its review",
            Action::Merge | Action::MergePull => "its merge",
            Action::Ship => "it was shipped",
            Action::AwaitCi => "its CI had ended",
            Action::Repair(_) => "its repair",
            Action::Resume | Action::Unpark => "its worker had finished",
            Action::Wait if step.task.is_at_rest() => "its next step",
            _ => continue,
        };
        step.action = Action::Queue(format!("the run {} before {due}", limit.describe()));
    }
}

/// Tracks what the steps that are under way or already admitted leave free for the next step.
struct Scheduler<'a, 'f> {
    facts: &'f Facts,
    /// What is free on each machine that a step names, and on this one.
    capacities: HashMap<MachineName, Capacity>,
    any_in_flight: bool,
    is_merging: bool,
    merge_batch: usize,
    /// How many more tasks may join the merge that has just been admitted.
    free_in_batch: usize,
    /// The task that runs alone, or is next in line to do so.
    solo: Option<&'a TaskName>,
}

impl<'a, 'f> Scheduler<'a, 'f> {
    fn new(steps: &[Step<'a>], facts: &'f Facts, bounds: Bounds) -> Self {
        let local = MachineName::local();
        let named = steps.iter().flat_map(|step| step.candidates().iter().chain([&step.machine]));
        let machines: HashSet<_> = named.chain([&local]).collect();
        let capacity_of = |machine: &MachineName| {
            (
                machine.clone(),
                Capacity::new(steps, facts, machine, facts.bounds_of(machine, bounds)),
            )
        };
        let solo = steps.iter().find(|step| step.is_solo() && step.is_in_flight());
        Self {
            facts,
            capacities: machines.into_iter().map(capacity_of).collect(),
            any_in_flight: steps.iter().any(Step::is_in_flight),
            is_merging: steps.iter().any(|step| step.is_under_way && step.is_merge()),
            merge_batch: bounds.merge_batch.get(),
            free_in_batch: 0,
            solo: solo.map(|step| step.task.name()),
        }
    }

    fn capacity(&mut self, machine: &MachineName) -> &mut Capacity {
        self.capacities.get_mut(machine).expect("every machine that a step names has a capacity")
    }

    /// Reserves what the step needs. The error says what the step has to wait for.
    fn admit(&mut self, step: &mut Step<'a>) -> Result<(), String> {
        if step.is_merge() {
            return self.admit_merge(step);
        }
        if !step.action.needs_slot() {
            return self.capacity(&step.machine).take_check_run(step);
        }
        if step.is_new() {
            self.admit_new_task(step)?;
        }
        if let Some(machine) =
            self.roomiest(step.candidates(), self.facts.tried.get(step.task.name()))
        {
            step.machine = machine.clone();
        }
        self.capacity(&step.machine).take_slot(step)?;
        self.any_in_flight = true;
        Ok(())
    }

    /// The machine with the most room, or the first of several. One that has just failed to answer is chosen
    /// only if all have. So is one that has been `tried` for this task, since it may lack the task's agent.
    fn roomiest<'m>(
        &self,
        machines: &'m [MachineName],
        tried: Option<&Vec<MachineName>>,
    ) -> Option<&'m MachineName> {
        machines.iter().min_by_key(|machine| {
            let has_failed = tried.is_some_and(|tried| tried.contains(machine));
            (
                self.facts.unreachable.contains(machine),
                has_failed,
                Reverse(self.capacities[machine].room()),
            )
        })
    }

    fn admit_merge(&mut self, step: &Step) -> Result<(), String> {
        if step.is_stacked()
            && let Some(names) = self.unmerged_dependencies(step)
        {
            return Err(format!("waits for {names}, which it is built on"));
        }
        if step.can_join_batch() && self.free_in_batch > 0 {
            self.free_in_batch -= 1;
            return Ok(());
        }
        if self.is_merging {
            return Err("waits for another merge".into());
        }
        self.capacity(&MachineName::local()).take_check_run(step)?;
        self.is_merging = true;
        if step.can_join_batch() {
            self.free_in_batch = self.merge_batch - 1;
        }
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
        let unmerged = step.dependencies().iter().filter(|name| !self.facts.merged.contains(name));
        let names: Vec<_> = unmerged.map(TaskName::as_str).collect();
        (!names.is_empty()).then(|| some_of(&names))
    }
}

/// Marks each new task that depends, directly or through other new tasks, on a task that will never
/// be merged because it has failed, is retired or does not exist.
fn mark_stranded(steps: &mut [Step], merged: &HashSet<TaskName>) {
    let may_still_merge: HashSet<_> = steps
        .iter()
        .filter(|step| {
            step.task.is_being_started_by_run()
                || !matches!(step.task.state(), State::Failed | State::Retired)
        })
        .map(|step| step.task.name())
        .chain(picks::failed_in_live_sets(steps))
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
