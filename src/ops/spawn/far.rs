//! The part of a spawn that happens at home, for a task that runs on a far machine. The link does the rest.

use std::os::unix::fs::symlink;

use fleet_model::{MessageId, Phase, Task};

use super::plan::SpawnPlan;
use crate::error::{Code, Error, IoContext, Result};
use crate::ops::accounts::Router;
use crate::ops::context::Context;
use crate::ops::worktree::WorktreeSource;
use crate::ops::{far, recovery};
use crate::system::files;
use crate::system::lock::Lock;

/// Chooses among the plan's machines, and gives the plan the router and the placement for that one.
pub(super) fn settle_machine(cx: &Context, plan: &mut SpawnPlan) -> Result<()> {
    let machine = far::choose_machine(cx, &plan.router.config, &plan.machines)?;
    if machine.is_local() {
        return Ok(());
    }
    if plan.spec.is_in_users_worktree() {
        let problem = format!(
            "{} is checked out in a worktree of yours, which {machine} cannot use",
            plan.spec.branch
        );
        return Err(
            Error::new(Code::BranchInUse, problem).hint("switch that worktree to another branch")
        );
    }
    if machine != plan.router.machine {
        plan.router = Router::on(&machine, cx.config()?, &plan.router.asked, cx.env())?;
        plan.spec.asked = plan.router.asked.clone();
    }
    plan.spec.placement = far::new_placement(cx, &plan.router.config, &machine, &plan.spec.repo)?;
    Ok(())
}

/// Gives the task its branch and its brief, and asks for its worker. If the far machine cannot make a copy, the
/// spawn is undone. If it merely takes long, the task is returned as it is, and starts later.
pub(super) fn provision_far(
    cx: &Context,
    task: &Task,
    brief: &str,
    source: &WorktreeSource,
    repo_lock: Lock,
    lock: &Lock,
) -> Result<Task> {
    let prepared = prepare(cx, task, brief, source);
    drop(repo_lock);
    let Err(error) = prepared.and_then(|()| far::await_worker(cx, task.clone())) else {
        return cx.ledger.task(task.id);
    };
    let task = cx.ledger.task(task.id)?;
    if task.phase != Phase::Spawning {
        cx.caller.warn(format!("{}: {error}", task.name()));
        return Ok(task);
    }
    recovery::undo_spawn(cx, &task, lock).and(Err(error))
}

fn prepare(cx: &Context, task: &Task, brief: &str, source: &WorktreeSource) -> Result<()> {
    let (spec, dir, users) = (&task.spec, cx.ledger.task_dir(task), &source.checkout);
    files::write_durably(&dir.message(MessageId::BRIEF), brief)?;
    files::remove_tree(&dir.source_checkout())?;
    symlink(&users.top, dir.source_checkout()).at("create", &dir.source_checkout())?;
    if spec.has_branch() && !spec.is_on_users_branch() {
        users.add_branch(&spec.branch, spec.first_commit(), &dir.0)?;
        if let Some(upstream) = spec.borrowed.as_ref().and_then(|it| it.upstream.as_ref()) {
            users.track(&spec.branch, upstream);
        }
    }
    Ok(())
}
