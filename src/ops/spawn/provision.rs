//! Makes a task: a row, a branch, a worktree, a brief and a worker, or else none of them.

use std::path::Path;

use fleet_model::{MessageId, Phase, Spec, Task, WorkerExit, envelope};
use fleet_process::Environment;

use super::plan::{SpawnPlan, choose_location};
use super::ports::free_block;
use crate::briefs;
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::home::TaskDir;
use crate::ops::context::{Context, lock_repo};
use crate::ops::worktree::{self, Baseline, WorktreeSource};
use crate::ops::{accounts, lookup, recovery, worker};
use crate::system::files;
use crate::system::lock::Lock;

pub fn spawn(cx: &Context, plan: &mut SpawnPlan) -> Result<Task> {
    spawn_as(cx, plan, None)
}

pub fn spawn_as(cx: &Context, plan: &mut SpawnPlan, planned: Option<(Task, Lock)>) -> Result<Task> {
    let draft = planned.as_ref().and_then(|(task, _)| task.helpers.draft);
    let draft = draft.map(|cursor| lookup::helper_reply(&cx.ledger, cursor)).transpose()?.flatten();
    let source = worktree::worktree_source(cx)?;
    let repo_lock = lock_repo(&cx.ledger, &plan.spec.repo)?;
    choose_location(cx, plan)?;
    let routing = accounts::lock_routing(&cx.ledger)?;
    plan.route = accounts::choose_route(cx, &plan.router, &plan.spec.check_commands())?;
    plan.spec.agent = plan.route.agent.clone();
    let (task, lock) = match planned {
        Some((task, lock)) => (cx.ledger.begin(task.id, plan.spec.clone(), free_block)?, lock),
        None => cx.ledger.create(plan.spec.clone(), free_block)?,
    };
    drop(routing);
    let brief = match &task.goal {
        Some(goal) => briefs::goal::advise(&plan.text, goal, &task.spec),
        None => briefs::brief(&plan.text, draft.as_deref().map(envelope::without), &task),
    };
    provision(cx, &task, &brief, &source, repo_lock, &lock)
}

/// Gives a new row its worktree, brief and worker.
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
        worktree::with_shared_settings(cx, &task.spec.repo, |settings| settings.remember());
    let env = cx.env();
    // Git's part takes longest, so the pane opens meanwhile.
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
    let started = checked_out.and(opened).and_then(|sender| {
        files::replace(&task.spec.folder().join(MessageId::BRIEF.file_name()), brief)?;
        worker::start_host(cx, task, sender, None)
    });
    started.or_else(|error| {
        let task = recovery::call_off_launch(cx, task, WorkerExit::Failed(error.to_string()))?;
        if task.phase != Phase::Spawning {
            return Ok(task);
        }
        if let Err(leftover) = recovery::undo_spawn(cx, &task, lock) {
            cx.caller
                .warn(format!("the next command will try again to undo this spawn: {leftover}"));
        }
        Err(error)
    })
}

fn add_worktree(
    env: &Environment,
    spec: &Spec,
    source: &WorktreeSource,
    owner: &Path,
) -> Result<()> {
    files::make_parent(&spec.worktree)?;
    Repo::new(&spec.repo, env).ignore_message_files()?;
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

fn fill_worktree(
    env: &Environment,
    spec: &Spec,
    source: &WorktreeSource,
    dir: &TaskDir,
) -> Result<()> {
    let is_touched = source.fill(&spec.worktree, &spec.base, &dir.0)?;
    let name = MessageId::BRIEF.file_name();
    if !spec.folder().is_dir() {
        let problem = format!(
            "the worktree has no folder {}",
            spec.dir.clone().unwrap_or_default().display()
        );
        return Err(Error::new(Code::BadInput, problem)
            .hint("add it to your sparse checkout, then spawn again"));
    } else if files::is_present(&spec.folder().join(&name))
        && crate::git::Checkout::new(&spec.worktree, env).tracks(&spec.folder().join(&name))?
    {
        return Err(Error::new(
            Code::BadInput,
            format!("the base has a file named {name}, where the brief goes"),
        )
        .hint(format!("remove it with `git rm {name}`, and commit")));
    }
    Baseline::of_new(env, spec, is_touched)?.write(dir)
}
