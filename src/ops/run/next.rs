//! Decides each task's next action, for the driver and for `fleet next`.
//!
//! The rules are in the model: `Task::own_action` for one task, `Goal::next_move` for
//! an advisor, and `schedule::coordinate` across tasks. This module gives them the
//! facts from git and the ledger.

use std::collections::{HashMap, HashSet};

use fleet_model::goal::{Goal, GoalOutcome};
use fleet_model::schedule::{self, Bounds, Facts, Step};
use fleet_model::{
    Action, AfterMerge, GoalMove, MachineName, RunEnd, RunLimits, Task, TaskId, TaskName, need_of,
};
use jiff::Timestamp;

use crate::error::Result;
use crate::ops::context::{Context, View, is_driven, views_of};
use crate::ops::{far, recovery};

/// A task and its next action.
#[derive(Clone)]
pub struct NextAction {
    pub view: View,
    pub action: Action,
    /// Whether the driver is carrying the action out now.
    pub is_under_way: bool,
    /// Whether a run is in progress in the task's repository.
    pub is_driven: bool,
    /// The machine that the task is on, or that it is to start on.
    pub machine: MachineName,
}

impl NextAction {
    /// Says what the task needs from a person. `None` if no answer would move it on.
    pub fn need(&self) -> Option<String> {
        need_of(&self.view.task, self.view.head.as_ref(), &self.action)
    }
}

/// What a run does when every task that is left needs a person.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WhenStuck {
    End,
    Stay,
}

/// How far fleet may go by itself.
#[derive(Clone, Copy)]
pub struct RunPolicy {
    pub bounds: Bounds,
    pub limits: RunLimits,
    pub when_stuck: WhenStuck,
    /// Whether merged tasks are retired.
    pub retires: bool,
    /// Whether pull requests are merged once CI has passed.
    pub merges: bool,
}

impl RunPolicy {
    /// Returns the policy that the configuration gives, for a run that has no limits and does not
    /// stay.
    pub fn configured(cx: &Context, bounds: Bounds) -> Result<Self> {
        let config = cx.config()?;
        Ok(Self {
            bounds,
            limits: RunLimits::default(),
            when_stuck: WhenStuck::End,
            retires: config.retires_by_itself(),
            merges: config.ship.merges_by_itself(),
        })
    }
}

/// What only a driver knows of its run.
#[derive(Default)]
pub(super) struct DriverState {
    pub is_alive: bool,
    /// The limit that the run has reached, if any.
    pub limit: Option<RunEnd>,
    /// The tasks whose idle worker has refused to end.
    pub in_use: HashSet<TaskName>,
    /// The machine of each task that is being started, which the ledger may not show yet.
    pub starting_on: HashMap<TaskId, MachineName>,
    /// The machines on which each task's start has been tried.
    pub tried: HashMap<TaskName, Vec<MachineName>>,
}

/// Returns what a run with the default options would do next for each task. Whoever follows this
/// advice takes one step at a time, so it bounds neither checks nor idle workers.
pub fn next_actions(cx: &Context, tasks: Vec<Task>) -> Result<Vec<NextAction>> {
    let policy = RunPolicy::configured(cx, Bounds::of_slots(schedule::DEFAULT_JOBS))?;
    let is_alive = match tasks.first() {
        Some(task) => is_driven(&cx.ledger, &task.spec.repo)?,
        None => false,
    };
    let driver = DriverState { is_alive, ..DriverState::default() };
    let overrule = |view: &View, action| match view.task.step_failure() {
        Some(failure) => (Action::Ask(failure.reason.clone()), false),
        None => (action, false),
    };
    decide_actions(cx, views_of(cx, tasks)?, policy, driver, overrule)
}

/// Returns each task's next action. `overrule` gets the action that a task would take, and returns
/// the action to use and whether that is under way already.
pub(super) fn decide_actions(
    cx: &Context,
    views: Vec<View>,
    policy: RunPolicy,
    driver: DriverState,
    overrule: impl Fn(&View, Action) -> (Action, bool),
) -> Result<Vec<NextAction>> {
    let tasks: Vec<_> = views.iter().map(|view| &view.task).collect();
    let mut facts = Facts {
        merged: merged_names(cx, &tasks)?,
        in_use: driver.in_use,
        tried: driver.tried,
        ..Facts::default()
    };
    add_machines(cx, &tasks, policy.bounds, &mut facts);
    let advisor_index = views.iter().position(|view| view.task.goal.is_some());
    let goal = advisor_index.and_then(|index| views[index].task.goal.as_deref());
    let mut steps = Vec::new();
    for view in &views {
        let mut action = permitted_action(view, policy, goal);
        if driver.limit.is_some() {
            action = schedule::action_at_limit(&view.task, action);
        }
        let (action, is_under_way) = overrule(view, action);
        let step = Step::new(&view.task, action, is_under_way);
        let machine = driver.starting_on.get(&view.task.id).cloned();
        steps.push(Step { machine: machine.unwrap_or(step.machine), ..step });
    }
    // The advisor's move depends on its implementers' actions, so it is decided after them.
    if let (Some(index), Some(goal)) = (advisor_index, goal)
        && goal.is_live()
    {
        let advisor = &views[index];
        let next_move = goal.next_move(&advisor.task, &steps, Timestamp::now());
        let (action, is_under_way) = match overrule(advisor, next_move) {
            // A move that keeps failing ends the goal.
            (Action::Ask(problem), _) => {
                let ending = GoalOutcome::TransportFailed.because(problem);
                (Action::Goal(GoalMove::End(ending)), false)
            }
            decided => decided,
        };
        steps[index] = Step::new(&advisor.task, action, is_under_way);
    }
    match driver.limit {
        Some(limit) => schedule::wind_down(&mut steps, &facts, limit),
        None => schedule::coordinate(&mut steps, &facts, policy.bounds),
    }
    let is_driven = driver.is_alive;
    let decided: Vec<_> =
        steps.into_iter().map(|it| (it.action, it.is_under_way, it.machine)).collect();
    let next = |(view, (action, is_under_way, machine))| NextAction {
        view,
        action,
        is_under_way,
        is_driven,
        machine,
    };
    Ok(views.into_iter().zip(decided).map(next).collect())
}

/// Adds the bounds of the far machines, if any of the tasks has to do with one. While the configuration cannot be
/// read, they have the bounds of the run.
fn add_machines(cx: &Context, tasks: &[&Task], bounds: Bounds, facts: &mut Facts) {
    let may_be_far = |task: &&Task| {
        task.is_far()
            || task.run.settings.as_ref().is_some_and(|settings| !settings.machines.is_empty())
    };
    let Some(Ok(config)) = tasks.iter().any(may_be_far).then(|| cx.users_config()) else { return };
    for (name, machine) in config.machines {
        if far::recently_unreachable(&cx.ledger.dir, &name) {
            facts.unreachable.insert(name.clone());
        }
        facts.machines.insert(name, bounds.with_jobs(machine.jobs));
    }
}

/// Returns the task's own action, as far as the policy and the task's goal allow it.
fn permitted_action(view: &View, policy: RunPolicy, goal: Option<&Goal>) -> Action {
    let task = &view.task;
    let action = task.own_action(
        view.head.as_ref(),
        if policy.retires { AfterMerge::Retire } else { AfterMerge::Keep },
    );
    if action == Action::MergePull
        && !policy.merges
        && let Some(pull) = &task.remote.pr
    {
        return Action::Ask(format!("{}, and is yours to merge", pull.describe()));
    }
    if task.is_implementer() {
        return goal.map_or(Action::Nothing, |goal| goal.restrict_action(task, action));
    }
    action
}

/// Returns the names of the merged tasks, among `tasks` and the other tasks that they wait for. An
/// attempt that has lost counts too, since nothing has to wait for it.
fn merged_names(cx: &Context, tasks: &[&Task]) -> Result<HashSet<TaskName>> {
    let is_over = |task: &Task| task.is_merged() || task.has_lost_pick();
    let mut merged: HashSet<_> =
        tasks.iter().filter(|task| is_over(task)).map(|task| task.name().clone()).collect();
    let mut seen: HashSet<_> = tasks.iter().map(|task| task.name()).collect();
    for task in tasks.iter().filter(|task| !task.is_merged()) {
        for name in task.dependencies().iter().filter(|name| seen.insert(name)) {
            // A task that cannot be read does not count as merged.
            let outside = cx.ledger.find(&task.spec.repo.git_dir, name.as_str()).unwrap_or(None);
            if recovery::confirm_merges(cx, Vec::from_iter(outside))?.iter().any(is_over) {
                merged.insert(name.clone());
            }
        }
    }
    Ok(merged)
}
