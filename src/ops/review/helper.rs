//! Starts a reviewer or a planner.

use std::time::Duration;

use fleet_model::{Branch, CommitId, Event, Helper, HelperJob, Role, Spec, Task};
use jiff::Timestamp;

use crate::briefs;
use crate::error::Result;
use crate::ops::accounts::{self, Router};
use crate::ops::context::{Context, lock_repo};
use crate::ops::recovery::lock_task;
use crate::ops::spawn::{self, free_block};
use crate::ops::{lookup, worktree};
use crate::system::lock::Lock;

pub(super) struct HelperRequest<'a> {
    pub role: Role,
    /// The served task's spec, which the aide's follows.
    pub spec: &'a Spec,
    pub head: CommitId,
    pub brief: String,
    pub router: Router,
    pub time: Duration,
}

/// Supersedes an aide that is at work. The caller holds the served task's lock.
pub(super) fn start_helper(
    cx: &Context,
    served: &Task,
    request: HelperRequest,
    _held: &Lock,
) -> Result<Task> {
    let HelperRequest { role, spec, head, brief, router, time } = request;
    let source = worktree::worktree_source(cx)?;
    let repo_lock = lock_repo(&cx.ledger, &spec.repo)?;
    let routing = accounts::lock_routing(&cx.ledger)?;
    let route = accounts::choose_route(cx, &router, &spec.check_commands())?;
    route.warning.iter().for_each(|warning| cx.caller.warn(format!("{warning}")));
    let tag = cx.ledger.cursor()?;
    let deadline = Timestamp::now().checked_add(time).unwrap_or(Timestamp::MAX);
    let spec = Spec {
        name: served.name().of_helper(role, tag),
        base: head.clone(),
        branch: Branch::default(),
        worktree: worktree::worktrees_of(cx, &spec.repo)
            .join(format!(".{role}-{}-{tag}", served.id)),
        push_to: None,
        silent_after: None,
        asked: router.asked,
        agent: route.agent,
        helper: Some(Helper {
            serves: served.id,
            serves_name: served.name().clone(),
            role,
            deadline,
        }),
        dir: None,
        ..spec.clone()
    };
    let (agent, profile) = (spec.agent.name().into(), spec.agent.profile.name.clone());
    let (helper, lock) = cx.ledger.create(spec, free_block)?;
    drop(routing);
    let helper_job =
        HelperJob { helper: helper.id, role, head, agent, profile, asks: None, end: None };
    cx.ledger.record(served.id, Event::Delegated(helper_job))?;
    spawn::provision(cx, &helper, &brief, &source, repo_lock, &lock)?;
    cx.ledger.task(served.id)
}

/// Has a planner write the plan for a task that has not started.
pub fn start_planner(cx: &Context, task: &Task) -> Result<Task> {
    let (task, lock) = lock_task(cx, task.id)?;
    let text = lookup::request_of(&cx.ledger, &task)?.text;
    let plan = spawn::resolve_planned(cx, &task)?;
    let request = HelperRequest {
        role: Role::Plan,
        spec: &plan.spec,
        head: plan.spec.base.clone(),
        brief: briefs::plan(&text, &plan.spec),
        time: plan.router.config.review_timeout,
        router: plan.router,
    };
    start_helper(cx, &task, request, &lock)
}
