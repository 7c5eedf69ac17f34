//! Decides which of the tasks' own actions may go ahead now, given their dependencies and the
//! run's bounds. A run that has reached a limit uses [`wind_down`] in place of [`coordinate`].

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::num::NonZeroUsize;

use super::{Action, RunEnd, picks};
use crate::base::TaskName;
use crate::base::text::some_of;
use crate::task::{RunSettings, State, Task, TaskSource};
use crate::worker::TurnOutcome;

/// How many tasks may have an agent at work at once, unless the user says otherwise.
pub const DEFAULT_JOBS: usize = 4;

/// How much a run may have going on at once.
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
}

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
        self.task.dependencies()
    }

    /// Whether the action would start the task, or restart a parked task.
    fn is_new(&self) -> bool {
        matches!(self.action, Action::Start | Action::Draft | Action::Unpark) && !self.is_under_way
    }

    fn is_merge(&self) -> bool {
        matches!(self.action, Action::Merge | Action::MergePull)
    }

    /// Whether the step's merge may be tested together with others. A goal's advisor is told of each
    /// implementer's merge in turn, so those are made alone.
    fn can_join_batch(&self) -> bool {
        self.action == Action::Merge && !self.task.is_implementer()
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
            Action::Settle | Action::Retire | Action::Discard | Action::Post | Action::Goal(_) => {
                false
            }
            _ => self.action.is_actionable() && !self.is_new(),
        }
    }

    fn holds_slot(&self) -> bool {
        match self.action {
            Action::Wait => !self.task.is_at_rest(),
            _ => self.is_under_way && self.action.needs_slot(),
        }
    }

    /// Whether a slot is kept from new tasks for this task's reviewer, who would otherwise wait for
    /// a whole other task.
    fn reserves_slot(&self) -> bool {
        self.action == Action::Verify && self.task.wants_review()
    }

    fn runs_checks(&self) -> bool {
        match self.action {
            Action::Verify => !self.task.spec.checks_with_hidden().is_empty(),
            // A merge also runs the checks of the tasks that were merged before it.
            Action::Merge => true,
            _ => false,
        }
    }

    /// Whether the action adds a worker, or a planner that a worker will follow.
    fn adds_worker(&self) -> bool {
        self.action.needs_slot()
            && !matches!(self.action, Action::Review | Action::Pick)
            && self.task.live_worker().is_none()
    }

    fn has_idle_worker(&self) -> bool {
        self.task.live_worker().is_some() && !self.task.is_worker_busy()
    }

    fn is_settling(&self) -> bool {
        matches!(self.action, Action::Settle | Action::SettleSurplus)
    }

    /// Whether the worker could be ended, and later resumed as if it had only been idle. That takes
    /// a conversation, which a command agent lacks. A person who has interrupted a turn is probably
    /// about to type.
    fn has_resumable_worker(&self, facts: &Facts) -> bool {
        let task = self.task;
        self.has_idle_worker()
            && task.session.conversation.is_some()
            && task.state() != State::Waiting
            && task.answer().is_ok_and(|end| end.outcome != TurnOutcome::Interrupted)
            && !facts.in_use.contains(task.name())
    }

    /// Whether the task's worker counts against the bounds. A worker that cannot be ended, and that
    /// waits for a person or for a task that may, is left out so that it holds up no other task.
    fn has_counted_worker(&self, facts: &Facts) -> bool {
        let waits_for_parent = self.is_merge()
            && self.is_stacked()
            && self.dependencies().iter().any(|name| !facts.merged.contains(name));
        let is_on_its_way = !waits_for_parent
            && (self.action.is_actionable()
                || matches!(self.action, Action::Wait | Action::AwaitCi));
        self.task.live_worker().is_some() && (is_on_its_way || self.has_resumable_worker(facts))
    }

    /// Ranks how likely the work is to be sent back to its worker soon. Zero means that the worker
    /// is not needed for a long time, if at all.
    fn chance_of_repair(&self) -> u8 {
        match self.action {
            Action::Repair(_) => 4,
            Action::Verify => 3,
            Action::Review => 2,
            Action::Merge | Action::Ship => 1,
            _ => 0,
        }
    }
}

/// Replaces each action that cannot go ahead now with [`Action::Queue`] or [`Action::Stranded`].
///
/// If too many workers are idle, some get [`Action::SettleSurplus`] before their own action.
pub fn coordinate(steps: &mut [Step], facts: &Facts, bounds: Bounds) {
    mark_stranded(steps, &facts.merged);
    picks::hold_back_picks(steps);
    let mut scheduler = Scheduler::new(steps, facts, bounds);
    settle_surplus(steps, facts, bounds);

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
fn settle_surplus(steps: &mut [Step], facts: &Facts, bounds: Bounds) {
    let stays_idle = |step: &Step| {
        let is_given_work = step.is_under_way && matches!(step.action, Action::Repair(_));
        step.has_idle_worker()
            && step.has_counted_worker(facts)
            && !step.is_settling()
            && !is_given_work
    };
    let idle: Vec<_> = steps.iter_mut().filter(|step| stays_idle(step)).collect();
    let surplus = idle.len().saturating_sub(bounds.idle_workers);
    let can_end = |step: &&mut Step| {
        !step.is_under_way && step.task.is_at_rest() && step.has_resumable_worker(facts)
    };
    let mut candidates: Vec<_> = idle.into_iter().filter(can_end).collect();
    candidates.sort_by_key(|step| (step.chance_of_repair(), step.task.since));
    for step in candidates.into_iter().take(surplus) {
        step.action = Action::SettleSurplus;
    }
}

/// What a task does in place of its own `action` once its run has reached a limit.
pub fn action_at_limit(task: &Task, action: Action) -> Action {
    if task.is_at_rest() { action } else { Action::Suspend }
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
struct Scheduler<'a> {
    merged: &'a HashSet<TaskName>,
    free_slots: usize,
    /// How many of the free slots new tasks may not take.
    reserved_slots: usize,
    free_check_runs: usize,
    /// How many more workers may be alive, whether at work or idle. This holds new workers back
    /// while the idle workers beyond the bound are being ended, or if they cannot be ended.
    free_workers: usize,
    any_in_flight: bool,
    is_merging: bool,
    merge_batch: usize,
    /// How many more tasks may join the merge that has just been admitted.
    free_in_batch: usize,
    /// The task that runs alone, or is next in line to do so.
    solo: Option<&'a TaskName>,
}

impl<'a> Scheduler<'a> {
    fn new(steps: &[Step<'a>], facts: &'a Facts, bounds: Bounds) -> Self {
        let count = |holds: &dyn Fn(&Step) -> bool| steps.iter().filter(|step| holds(step)).count();
        let is_merging = |step: &Step| {
            (step.is_under_way && step.action == Action::Merge) || step.task.is_merging()
        };
        // All the tasks that are being merged share one run of the checks.
        let check_runs = count(&is_merging).min(1)
            + count(&|step| step.is_under_way && step.runs_checks() && !is_merging(step));
        let workers = count(&|step| {
            step.has_counted_worker(facts) || (step.is_under_way && step.adds_worker())
        });
        let solo = steps.iter().find(|step| step.is_solo() && step.is_in_flight());
        Self {
            merged: &facts.merged,
            free_slots: bounds.slots.saturating_sub(count(&|step| step.holds_slot())),
            reserved_slots: count(&|step| step.reserves_slot()),
            free_check_runs: bounds.check_runs.saturating_sub(check_runs),
            free_workers: bounds.slots.saturating_add(bounds.idle_workers).saturating_sub(workers),
            any_in_flight: steps.iter().any(Step::is_in_flight),
            is_merging: steps.iter().any(|step| step.is_under_way && step.is_merge()),
            merge_batch: bounds.merge_batch.get(),
            free_in_batch: 0,
            solo: solo.map(|step| step.task.name()),
        }
    }

    /// Reserves what the step needs. The error says what the step has to wait for.
    fn admit(&mut self, step: &Step<'a>) -> Result<(), String> {
        if step.is_merge() {
            return self.admit_merge(step);
        }
        if !step.action.needs_slot() {
            return self.admit_checks(step);
        }
        if step.is_new() {
            self.admit_new_task(step)?;
        }
        if self.free_slots <= if step.is_new() { self.reserved_slots } else { 0 } {
            return Err("waits for a free slot".into());
        }
        if step.adds_worker() {
            self.free_workers =
                self.free_workers.checked_sub(1).ok_or("waits for an idle worker to end")?;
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
        if step.can_join_batch() && self.free_in_batch > 0 {
            self.free_in_batch -= 1;
            return Ok(());
        }
        if self.is_merging {
            return Err("waits for another merge".into());
        }
        self.admit_checks(step)?;
        self.is_merging = true;
        if step.can_join_batch() {
            self.free_in_batch = self.merge_batch - 1;
        }
        Ok(())
    }

    fn admit_checks(&mut self, step: &Step) -> Result<(), String> {
        if step.runs_checks() {
            self.free_check_runs =
                self.free_check_runs.checked_sub(1).ok_or("waits for other checks to end")?;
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
