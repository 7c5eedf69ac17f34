//! Creates a task's ledger record, branch, worktree, brief and worker. If a step fails, the earlier
//! steps are undone.

use std::path::Path;

use fleet_model::{MessageId, Phase, Spec, Task, WorkerExit, envelope};
use fleet_process::Environment;

use super::attachments::{attach, attached};
use super::plan::{SpawnPlan, choose_location};
use super::ports::free_port_block;
use super::resolve_planned;
use crate::briefs;
use crate::error::{Code, Error, Result};
use crate::git::{Checkout, Repo};
use crate::home::TaskDir;
use crate::ops::context::{Context, lock_repo};
use crate::ops::worktree::{self, Baseline, WorktreeSource};
use crate::ops::{accounts, lookup, recovery, worker};
use crate::system::files;
use crate::system::lock::Lock;

/// Creates the task that `plan` describes, and returns once its worker has started. `plan` is
/// updated with the worktree, branch and profile that the task got.
pub fn spawn(cx: &Context, plan: &mut SpawnPlan) -> Result<Task> {
    provision_plan(cx, plan, None, |spec| cx.ledger.create(spec, free_port_block))
}

/// Spawns a task that a run has already put in the ledger. `lock` is the task's operation lock.
pub fn spawn_planned(cx: &Context, task: &Task, lock: Lock) -> Result<Task> {
    let mut plan = resolve_planned(cx, task)?;
    let draft = match task.helpers.draft {
        Some(cursor) => lookup::helper_reply(&cx.ledger, cursor)?,
        None => None,
    };
    let record = |spec| Ok((cx.ledger.begin(task.id, spec, free_port_block)?, lock));
    provision_plan(cx, &mut plan, draft, record)
}

/// Chooses the task's location and account, records it with `record`, and provisions it. `draft` is
/// a planner's approach, which goes into the brief.
fn provision_plan(
    cx: &Context,
    plan: &mut SpawnPlan,
    draft: Option<String>,
    record: impl FnOnce(Spec) -> Result<(Task, Lock)>,
) -> Result<Task> {
    let lessons = lookup::lessons(cx)?;
    let source = worktree::worktree_source(cx)?;
    let repo_lock = lock_repo(&cx.ledger, &plan.spec.repo)?;
    choose_location(cx, plan)?;
    let routing_lock = accounts::lock_routing(&cx.ledger)?;
    plan.route = accounts::choose_route(cx, &plan.router, &plan.spec.check_commands())?;
    plan.spec.agent = plan.route.agent.clone();
    let (task, lock) = record(plan.spec.clone())?;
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
    provision(cx, &task, &brief, &source, repo_lock, &lock)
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
    repo_lock: Lock,
    lock: &Lock,
) -> Result<Task> {
    let dir = cx.ledger.task_dir(task);
    let remembered =
        worktree::with_shared_settings(cx, &task.spec.repo, |settings| settings.save_copies());
    let env = cx.env();
    // Checking out the files takes longest, so the pane is opened in parallel.
    let (checked_out, opened) = std::thread::scope(|scope| {
        let checkout = scope.spawn(|| {
            remembered?;
            add_worktree(env, &task.spec, source, &dir.0)?;
            drop(repo_lock);
            fill_worktree(env, &task.spec, source, &dir)
        });
        let opened =
            files::write_durably(&cx.ledger.task_dir(task).message(MessageId::BRIEF), brief)
                .and_then(|()| worker::open_pane(cx, task, lock));
        (checkout.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), opened)
    });
    accounts::releases::suggest_probe(cx, &task.spec.agent);
    let started = checked_out.and(opened).and_then(|sender| {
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

/// Creates the branch, and a worktree that has no files yet. `owner` marks git's processes.
fn add_worktree(
    env: &Environment,
    spec: &Spec,
    source: &WorktreeSource,
    owner: &Path,
) -> Result<()> {
    files::make_parent(&spec.worktree)?;
    Repo::new(&spec.repo, env).ignore_message_files()?;
    if let Some(borrowed) = &spec.borrowed {
        if borrowed.is_users_worktree {
            return Ok(());
        }
        return source.checkout.add_worktree_on(&spec.worktree, &spec.branch, borrowed, owner);
    }
    let branch = spec.has_branch().then_some(&spec.branch);
    source.checkout.add_worktree(&spec.worktree, branch, &spec.base, owner).map_err(|error| {
        match error.code {
            Code::Git => {
                error.hint("if the branch's name is at fault, choose another with --branch")
            }
            _ => error,
        }
    })
}

/// Checks out the worktree's files, makes sure that the brief can be written, and records the
/// baseline.
fn fill_worktree(
    env: &Environment,
    spec: &Spec,
    source: &WorktreeSource,
    dir: &TaskDir,
) -> Result<()> {
    let is_own = !spec.is_in_users_worktree();
    let hook_may_have_run = is_own && source.fill(&spec.worktree, spec.first_commit(), &dir.0)?;
    if !spec.folder().is_dir() {
        let folder = spec.dir.clone().unwrap_or_default();
        let problem = format!("the worktree has no folder {}", folder.display());
        return Err(Error::new(Code::BadInput, problem)
            .hint("add it to your sparse checkout, then spawn again"));
    }
    let name = MessageId::BRIEF.file_name();
    let brief_path = spec.folder().join(&name);
    if files::is_present(&brief_path) && Checkout::new(&spec.worktree, env).tracks(&brief_path)? {
        let problem = format!("the base has a file named {name}, where the brief goes");
        return Err(Error::new(Code::BadInput, problem)
            .hint(format!("remove it with `git rm {name}`, and commit")));
    }
    let has_copies = is_own && worktree::copy_guards(env, spec, &source.checkout)?;
    Baseline::of_new(env, spec, !is_own || hook_may_have_run || has_copies)?.write(dir)
}
