//! Starts a reviewer: a fresh agent that judges a commit that has passed its checks.

use std::time::Duration;

use fleet_model::{Choices, Evidence, MachineName, Role, Task, limits};

use super::helper::{HelperRequest, start_helper};
use crate::briefs;
use crate::error::Result;
use crate::git::Repo;
use crate::ops::accounts::Router;
use crate::ops::context::{Context, View, refuse, view_of};
use crate::ops::recovery::lock_task;
use crate::ops::{far, lookup};

/// Starts a review of the task's HEAD, and returns once the reviewer has started. `asked` chooses
/// the reviewer's agent, and `time_limit` overrides the `review_timeout` setting. The reviewer runs on one of
/// `machines`, or with none on the task's own machine.
pub fn start_review(
    cx: &Context,
    task: &Task,
    asked: &Choices,
    time_limit: Option<Duration>,
    machines: &[MachineName],
) -> Result<View> {
    let (task, lock) = lock_task(cx, task.id)?;
    let view = view_of(cx, task)?;
    let task = &view.task;
    // A running review is no obstacle, because the new review replaces it.
    let is_busy = task.running_helper().is_none() && task.why_not_idle().is_some();
    if task.retirement().is_some() || task.is_merged() || is_busy {
        return refuse(cx, task.clone(), format!("it is {}", task.state()));
    }
    if task.is_merging() {
        return refuse(cx, task.clone(), "it is being merged");
    }
    let Some(evidence) = view.evidence().filter(|evidence| evidence.rejection.is_none()) else {
        return refuse(cx, task.clone(), view.why_unproven().unwrap_or_default());
    };
    let asked = with_runs_reviewer(task, asked);
    let config = cx.users_config()?;
    let machine = if machines.is_empty() {
        task.machine()
    } else {
        far::choose_machine(cx, &config, machines)?
    };
    let router = Router::for_review(&machine, config, &task.spec, &asked, cx.env())?;
    let request = HelperRequest {
        role: Role::Review,
        spec: &task.spec,
        head: evidence.head.clone(),
        brief: review_brief(cx, task, evidence)?,
        doubts: evidence.doubts.clone(),
        finalists: Vec::new(),
        time_limit: time_limit.unwrap_or(router.config.review_timeout),
        router,
    };
    view_of(cx, start_helper(cx, task, request, &lock)?)
}

/// Returns `asked`. If that names no agent or profile, they are taken from the task's run settings.
/// So is whether the run wants its reviewers unattended.
pub(super) fn with_runs_reviewer(task: &Task, asked: &Choices) -> Choices {
    let mut choices = asked.clone();
    if asked.agent.is_none()
        && asked.profile.is_none()
        && let Some(settings) = &task.run.settings
    {
        choices.agent = settings.reviewer.agent.clone();
        choices.profile = settings.reviewer.profile.clone();
    }
    choices.unattended = task.run.settings.as_ref().and_then(|run| run.reviewer.unattended);
    choices
}

/// The reviewer's brief: what the user asked for, the results of the checks, the doubts and the diff.
/// The builder's replies and earlier reviews are left out, so that they cannot sway the reviewer.
fn review_brief(cx: &Context, task: &Task, evidence: &Evidence) -> Result<String> {
    let asked = lookup::user_messages(&cx.ledger, task)?;
    let repo = Repo::new(&task.spec.repo, cx.env());
    let from = repo.fork_point(&task.spec, &evidence.head)?;
    let diff = repo.diff_excerpt(&from, &evidence.head, limits::DIFF)?;
    Ok(briefs::review(&task.spec, asked, evidence, &from, &diff))
}
