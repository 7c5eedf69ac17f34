//! What each task's next action is.

use std::collections::HashSet;

use fleet_model::goal::GoalOutcome;
use fleet_model::schedule::{self, Step};
use fleet_model::{Action, GoalMove, Task};

use crate::error::Result;
use crate::ops::context::{Context, View, views_of};
use crate::ops::recovery;

#[derive(Clone)]
pub struct Next {
    pub view: View,
    pub action: Action,
    pub is_under_way: bool,
}

/// How far fleet may go by itself.
#[derive(Clone, Copy)]
pub struct RunPolicy {
    jobs: usize,
    retires: bool,
    merges: bool,
}

pub fn run_policy(cx: &Context, jobs: usize, asked_to_merge: bool) -> Result<RunPolicy> {
    let config = cx.config()?;
    Ok(RunPolicy {
        jobs,
        retires: config.retires_by_itself(),
        merges: asked_to_merge || config.ship.merges_by_itself(),
    })
}

pub fn next_actions(cx: &Context, tasks: Vec<Task>) -> Result<Vec<Next>> {
    decide_actions(cx, tasks, run_policy(cx, schedule::DEFAULT_JOBS, false)?, |_, action| {
        (action, false)
    })
}

/// `overrule` may replace a task's own action, and say that it is under way.
pub(super) fn decide_actions(
    cx: &Context,
    tasks: Vec<Task>,
    RunPolicy { jobs, retires, merges }: RunPolicy,
    overrule: impl Fn(&View, Action) -> (Action, bool),
) -> Result<Vec<Next>> {
    let mut merged: HashSet<_> =
        tasks.iter().filter(|it| it.is_merged()).map(|it| it.name().clone()).collect();
    let mut known: HashSet<_> = tasks.iter().map(Task::name).collect();
    for task in tasks.iter().filter(|task| !task.is_merged()) {
        for name in
            task.run.settings.iter().flat_map(|it| &it.after).filter(|name| known.insert(name))
        {
            // One that cannot be read does not count as merged.
            let elsewhere = cx.ledger.find(&task.spec.repo.git_dir, name.as_str()).unwrap_or(None);
            let elsewhere = recovery::confirm_merges(cx, Vec::from_iter(elsewhere))?;
            merged.extend(elsewhere.iter().any(Task::is_merged).then(|| name.clone()));
        }
    }
    let views = views_of(cx, tasks)?;
    let advisor = views.iter().position(|view| view.task.goal.is_some());
    let goal = advisor.and_then(|place| views[place].task.goal.as_deref());
    let mut steps = Vec::new();
    for view in &views {
        let action = match (view.task.own_action(view.head.as_ref(), retires), &view.task.remote.pr)
        {
            (Action::MergePull, Some(pull)) if !merges => {
                Action::Ask(format!("{}, and is yours to merge", pull.describe()))
            }
            (action, _) if view.task.is_implementer() => {
                goal.map_or(Action::Nothing, |goal| goal.allows(&view.task, action))
            }
            (action, _) => action,
        };
        let (action, is_under_way) = overrule(view, action);
        steps.push(Step { task: &view.task, action, is_under_way });
    }
    if let (Some(place), Some(goal)) = (advisor, goal.filter(|goal| goal.is_live())) {
        let view = &views[place];
        (steps[place].action, steps[place].is_under_way) =
            match overrule(view, goal.next_move(&view.task, &steps, jiff::Timestamp::now())) {
                (Action::Ask(trouble), _) => (
                    Action::Direct(GoalMove::End(GoalOutcome::TransportFailed.because(trouble))),
                    false,
                ),
                decided => decided,
            };
    }
    schedule::coordinate(&mut steps, &merged, jobs);
    let decided: Vec<_> = steps.into_iter().map(|step| (step.action, step.is_under_way)).collect();
    let next = |(view, (action, is_under_way))| Next { view, action, is_under_way };
    Ok(views.into_iter().zip(decided).map(next).collect())
}
