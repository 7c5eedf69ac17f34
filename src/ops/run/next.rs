//! Decides each task's next action, for the driver and for `fleet next`.
//!
//! The rules are in the model: `Task::own_action` for one task, `Goal::next_move` for
//! an advisor, and `schedule::coordinate` across tasks. This module gives them the
//! facts from git and the ledger.

use std::collections::HashSet;

use fleet_model::goal::{Goal, GoalOutcome};
use fleet_model::schedule::{self, Step};
use fleet_model::{Action, AfterMerge, GoalMove, Task, TaskName};
use jiff::Timestamp;

use crate::error::Result;
use crate::ops::context::{Context, View, views_of};
use crate::ops::recovery;

/// A task and its next action.
#[derive(Clone)]
pub struct NextAction {
    pub view: View,
    pub action: Action,
    /// Whether the driver is carrying the action out now.
    pub is_under_way: bool,
}

/// How far fleet may go by itself.
#[derive(Clone, Copy)]
pub struct RunPolicy {
    /// How many tasks may be at work at once.
    jobs: usize,
    /// Whether merged tasks are retired.
    retires: bool,
    /// Whether pull requests are merged once CI has passed.
    merges: bool,
}

/// Returns the policy that the configuration gives. `asked_to_merge` lets fleet merge pull requests
/// even if the configuration does not.
pub fn run_policy(cx: &Context, jobs: usize, asked_to_merge: bool) -> Result<RunPolicy> {
    let config = cx.config()?;
    Ok(RunPolicy {
        jobs,
        retires: config.retires_by_itself(),
        merges: asked_to_merge || config.ship.merges_by_itself(),
    })
}

/// Returns what a run with the default options would do next for each task.
pub fn next_actions(cx: &Context, tasks: Vec<Task>) -> Result<Vec<NextAction>> {
    decide_actions(cx, tasks, run_policy(cx, schedule::DEFAULT_JOBS, false)?, |_, action| {
        (action, false)
    })
}

/// Returns each task's next action. `overrule` gets the action that a task would take, and returns
/// the action to use and whether that is under way already.
pub(super) fn decide_actions(
    cx: &Context,
    tasks: Vec<Task>,
    policy: RunPolicy,
    overrule: impl Fn(&View, Action) -> (Action, bool),
) -> Result<Vec<NextAction>> {
    let merged = merged_names(cx, &tasks)?;
    let views = views_of(cx, tasks)?;
    let advisor_index = views.iter().position(|view| view.task.goal.is_some());
    let goal = advisor_index.and_then(|index| views[index].task.goal.as_deref());
    let mut steps = Vec::new();
    for view in &views {
        let (action, is_under_way) = overrule(view, permitted_action(view, policy, goal));
        steps.push(Step { task: &view.task, action, is_under_way });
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
        steps[index] = Step { task: &advisor.task, action, is_under_way };
    }
    schedule::coordinate(&mut steps, &merged, policy.jobs);
    let decided: Vec<_> = steps.into_iter().map(|step| (step.action, step.is_under_way)).collect();
    let next = |(view, (action, is_under_way))| NextAction { view, action, is_under_way };
    Ok(views.into_iter().zip(decided).map(next).collect())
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

/// Returns the names of the merged tasks, among `tasks` and the other tasks that they wait for.
fn merged_names(cx: &Context, tasks: &[Task]) -> Result<HashSet<TaskName>> {
    let mut merged: HashSet<_> =
        tasks.iter().filter(|task| task.is_merged()).map(|task| task.name().clone()).collect();
    let mut seen: HashSet<_> = tasks.iter().map(Task::name).collect();
    for task in tasks.iter().filter(|task| !task.is_merged()) {
        let Some(settings) = &task.run.settings else { continue };
        for name in settings.after.iter().filter(|name| seen.insert(name)) {
            // A task that cannot be read does not count as merged.
            let outside = cx.ledger.find(&task.spec.repo.git_dir, name.as_str()).unwrap_or(None);
            if recovery::confirm_merges(cx, Vec::from_iter(outside))?.iter().any(Task::is_merged) {
                merged.insert(name.clone());
            }
        }
    }
    Ok(merged)
}
