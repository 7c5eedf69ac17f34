//! Creates a task's ledger record, branch, worktree, brief and worker. If a step fails, the earlier
//! steps are undone.

use std::path::Path;

use fleet_model::{MachineName, MessageId, Phase, Spec, Task, WorkerExit, envelope};
use fleet_process::{Environment, Process};

use super::attachments::{attach, attached};
use super::far::{provision_far, settle_machine};
use super::numbers::reserve_numbers;
use super::plan::{SpawnPlan, choose_location};
use super::ports::ports_for;
use super::resolve_planned;
use crate::error::{Code, Error, Result};
use crate::git::{Checkout, Repo};
use crate::home::TaskDir;
use crate::ledger::PickPort;
use crate::ops::context::{Context, lock_repo};
use crate::ops::worktree::{self, Baseline, Builds, Refresh, WorktreeSource};
use crate::ops::{accounts, lookup, recovery, worker};
use crate::system::lock::Lock;
use crate::system::{files, in_parallel, processes, program};
use crate::{agents, briefs};

/// Where a task's worktree comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// It is checked out afresh, unless it is the user's own.
    New,
    Pool,
    /// It starts with the files that the last helper at its path has left.
    Kept,
}

/// Creates the task that `plan` describes, and returns once its worker has started. `plan` is
/// updated with the worktree, branch and profile that the task got.
pub fn spawn(cx: &Context, plan: &mut SpawnPlan) -> Result<Task> {
    provision_plan(cx, plan, None, |spec, ports| cx.ledger.create(spec, ports))
}

/// Spawns a task that a run has already put in the ledger. `lock` is the task's operation lock.
/// `machine` is as for [`resolve_planned`].
pub fn spawn_planned(
    cx: &Context,
    task: &Task,
    machine: Option<&MachineName>,
    lock: Lock,
) -> Result<Task> {
    let mut plan = resolve_planned(cx, task, machine)?;
    let draft = match task.helpers.draft {
        Some(cursor) => lookup::helper_reply(&cx.ledger, cursor)?,
        None => None,
    };
    let record = |spec, ports| Ok((cx.ledger.begin(task.id, spec, ports)?, lock));
    provision_plan(cx, &mut plan, draft, record)
}

/// Chooses the task's location and account, records it with `record`, and provisions it. `draft` is
/// a planner's approach, which goes into the brief.
fn provision_plan(
    cx: &Context,
    plan: &mut SpawnPlan,
    draft: Option<String>,
    record: impl FnOnce(Spec, PickPort) -> Result<(Task, Lock)>,
) -> Result<Task> {
    settle_machine(cx, plan)?;
    let is_local = plan.spec.placement.is_none();
    let lessons = lookup::lessons(cx)?;
    let source = worktree::worktree_source(cx)?;
    let repo_lock = lock_repo(&cx.ledger, &plan.spec.repo)?;
    choose_location(cx, plan)?;
    plan.spec.numbers = reserve_numbers(cx, &plan.spec, &plan.router.config.numbered)?;
    let mut origin = Origin::New;
    if source.pool > 0 && is_local && !plan.spec.is_in_users_worktree() {
        let pool = worktree::pooled(cx, &source, &plan.spec.repo, &repo_lock)?;
        if let Some(pooled) = pool.into_iter().next() {
            (plan.spec.worktree, origin) = (pooled, Origin::Pool);
        }
    }
    let routing_lock = accounts::lock_routing(&cx.ledger)?;
    plan.route = accounts::choose_route(cx, &plan.router, &plan.spec.check_commands())?;
    plan.spec.agent = plan.route.agent.clone();
    agents::ensure_pane(&plan.spec.agent)?;
    let (task, lock) = record(plan.spec.clone(), ports_for(&plan.spec))?;
    drop(routing_lock);
    let dir = cx.ledger.task_dir(&task);
    if let Err(error) = attach(&dir, &plan.attachments) {
        drop(repo_lock);
        recovery::undo_spawn(cx, &task, &lock)?;
        return Err(error);
    }
    let brief = match &task.goal {
        Some(goal) => briefs::goal::advisor_brief(&plan.text, goal, &task.spec),
        None => {
            let draft = draft.as_deref().map(envelope::strip_envelope);
            briefs::brief(&plan.text, draft, &lessons, &task, &dir.scratch(), &attached(&dir))
        }
    };
    let task = provision(cx, &task, &brief, &source, origin, repo_lock, &lock)?;
    if source.pool > 0 && is_local {
        start_filling_pool(cx, &source);
    }
    Ok(task)
}

/// Has a process of its own bring the pool to its size. A failure is ignored, since the next spawn can
/// do without the pool, and tries again.
fn start_filling_pool(cx: &Context, source: &WorktreeSource) {
    let Ok(fleet) = program::own_path() else { return };
    let filler = Process::new(fleet, &cx.caller.portable_environment()).arg("fill-pool");
    let _ = processes::detach(filler.current_dir(&source.checkout.top));
}

/// Gives a task that has just been recorded its worktree, brief and worker, or undoes the spawn.
///
/// `repo_lock` is released as soon as git has added the worktree, before the slow checkout of its
/// files. `lock` is the task's operation lock.
pub fn provision(
    cx: &Context,
    task: &Task,
    brief: &str,
    source: &WorktreeSource,
    origin: Origin,
    repo_lock: Lock,
    lock: &Lock,
) -> Result<Task> {
    if task.is_far() {
        return provision_far(cx, task, brief, source, repo_lock, lock);
    }
    let dir = cx.ledger.task_dir(task);
    let checkout = checkout_steps(cx, task, source, origin, repo_lock);
    let open_pane = || {
        files::write_durably(&dir.message(MessageId::BRIEF), brief)?;
        worker::open_pane(cx, task, lock)
    };
    let opened = if task.spec.runner.is_app() {
        // An app can show a worktree only once that exists.
        checkout().and_then(|()| open_pane())
    } else {
        // Checking out the files takes longest, so the pane is opened in parallel.
        let (opened, checked_out) = in_parallel(open_pane, checkout);
        checked_out.and(opened)
    };
    accounts::releases::suggest_probe(cx, &task.spec.agent);
    let started = opened.and_then(|sender| {
        files::replace(&task.spec.folder().join(MessageId::BRIEF.file_name()), brief)?;
        worktree::remember_git_settings(cx, task)?;
        worker::start_host(cx, task, sender, None)
    });
    started.or_else(|error| {
        let task = recovery::call_off_launch(cx, task, WorkerExit::Failed(error.to_string()))?;
        // The host may have started at the last moment, and then the spawn has succeeded.
        if task.phase != Phase::Spawning {
            return Ok(task);
        }
        if let Err(undo_error) = recovery::undo_spawn(cx, &task, lock) {
            cx.caller
                .warn(format!("the next command will try again to undo this spawn: {undo_error}"));
        }
        Err(error)
    })
}

/// Gives a task that has just been recorded its branch and worktree, and no more.
pub fn make_worktree(
    cx: &Context,
    task: &Task,
    source: &WorktreeSource,
    origin: Origin,
    repo_lock: Lock,
) -> Result<()> {
    checkout_steps(cx, task, source, origin, repo_lock)()?;
    worktree::remember_git_settings(cx, task)
}

/// Returns the steps that make the worktree, in a form that another thread can take.
fn checkout_steps<'a>(
    cx: &'a Context,
    task: &'a Task,
    source: &'a WorktreeSource,
    origin: Origin,
    repo_lock: Lock,
) -> impl FnOnce() -> Result<()> + Send + use<'a> {
    let (env, dir) = (cx.env(), cx.ledger.task_dir(task));
    let remembered =
        worktree::with_shared_settings(cx, &task.spec.repo, |settings| settings.save_copies());
    move || {
        remembered?;
        add_worktree(env, &task.spec, source, origin, &dir.0)?;
        drop(repo_lock);
        fill_worktree(env, &task.spec, source, origin, &dir)
    }
}

/// Creates the branch. Unless the worktree is from the pool, also creates that, with no tracked files yet.
/// `owner` marks git's processes.
fn add_worktree(
    env: &Environment,
    spec: &Spec,
    source: &WorktreeSource,
    origin: Origin,
    owner: &Path,
) -> Result<()> {
    let (users, path, start) = (&source.checkout, &spec.worktree, spec.first_commit());
    files::make_parent(path)?;
    Repo::new(&spec.repo, env).ignore_message_files()?;
    if origin == Origin::Pool {
        worktree::leave_pool(path)?;
    }
    let has_branch_already = spec.borrowed.as_ref().is_some_and(|it| !it.is_new_branch);
    if spec.is_in_users_worktree() || (has_branch_already && origin == Origin::Pool) {
        return Ok(());
    }
    if has_branch_already {
        return users.add_worktree_on(path, &spec.branch, owner);
    }
    let added = match origin {
        Origin::Pool => users.add_branch(&spec.branch, start, owner),
        _ => users.add_worktree(path, spec.has_branch().then_some(&spec.branch), start, owner),
    };
    added.map_err(|error| match error.code {
        Code::Git => error.hint("if the branch's name is at fault, choose another with --branch"),
        _ => error,
    })?;
    if let Some(upstream) = spec.borrowed.as_ref().and_then(|it| it.upstream.as_ref()) {
        users.track(&spec.branch, upstream);
    }
    if origin == Origin::Kept {
        worktree::unpark(path)?;
    }
    Ok(())
}

/// Gives the worktree the files of the task's first commit. Returns whether it may have any others.
fn check_out(
    env: &Environment,
    spec: &Spec,
    source: &WorktreeSource,
    origin: Origin,
    owner: &Path,
) -> Result<bool> {
    let (worktree, commit) = (&spec.worktree, spec.first_commit());
    let refresh = |builds| Refresh { source, worktree, setup: &spec.setup, builds, owner };
    match origin {
        Origin::New => source.fill(worktree, commit, owner),
        Origin::Pool => {
            let (checkout, refresh) = (Checkout::new(worktree, env), refresh(Builds::Drop));
            // Only a full switch refuses a branch that is checked out elsewhere.
            if spec.borrowed.is_none() && refresh.has_files_of(commit) {
                checkout.point_head_at(&spec.branch)?;
            } else {
                checkout.force_switch(&spec.branch, owner)?;
                refresh.apply_new_attributes(commit)?;
            }
            let hook_may_have_run = refresh.finish(commit, checkout.checkout_settings()?)?;
            if spec.setup.is_empty() {
                worktree::forget_preparation(spec)?;
            }
            Ok(hook_may_have_run)
        }
        Origin::Kept => {
            let refresh = refresh(Builds::Keep);
            refresh.finish(commit, refresh.write_files(commit)?).map(|_| true)
        }
    }
}

/// Checks out the worktree's files, makes sure that the brief can be written, and records the
/// baseline.
fn fill_worktree(
    env: &Environment,
    spec: &Spec,
    source: &WorktreeSource,
    origin: Origin,
    dir: &TaskDir,
) -> Result<()> {
    let is_own = !spec.is_in_users_worktree();
    let may_have_others = is_own && check_out(env, spec, source, origin, &dir.0)?;
    if !spec.folder().is_dir() {
        let folder = spec.dir.clone().unwrap_or_default();
        let problem = format!("the worktree has no folder {}", folder.display());
        return Err(Error::new(Code::BadInput, problem)
            .hint("add it to your sparse checkout, then try again"));
    }
    let name = MessageId::BRIEF.file_name();
    let brief_path = spec.folder().join(&name);
    if files::is_present(&brief_path) && Checkout::new(&spec.worktree, env).tracks(&brief_path)? {
        let problem = format!("the base has a file named {name}, where the brief goes");
        return Err(Error::new(Code::BadInput, problem)
            .hint(format!("remove it with `git rm {name}`, and commit")));
    }
    let has_copies = is_own && worktree::copy_guards(env, spec, &source.checkout)?;
    Baseline::of_new(env, spec, !is_own || may_have_others || has_copies)?.write(dir)
}
