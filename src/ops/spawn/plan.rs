//! Everything that can be decided, and every mistake that can be found, before anything is made.

use super::terms::acceptance;
use std::path::{Path, PathBuf};

use fleet_model::{Agent, Branch, Spec, Task, TaskId, TaskRequest};

use super::terms::{choose_remote, folder_of, parse_name};
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::ledger::Ledger;
use crate::ops::accounts::{self, Route, Router};
use crate::ops::context::{self, Context, View};
use crate::ops::{lookup, recovery, worker, worktree};

pub struct SpawnPlan {
    pub spec: Spec,
    pub route: Route,
    pub router: Router,
    pub text: String,

    branch_is_fixed: bool,
    pub is_folder_named: bool,
    pub from_callers_head: bool,
}

impl SpawnPlan {
    /// The task as it would begin.
    pub fn view(&self) -> View {
        let task = Task::new(TaskId::default(), self.spec.clone(), jiff::Timestamp::now());
        View { task, head: None, refusal: None }
    }
}

pub fn plan_spawn(cx: &Context, mut order: TaskRequest) -> Result<SpawnPlan> {
    let (name, git_dir) = (parse_name(&order.name)?, &cx.repo()?.git_dir);
    if let Some(namesake) = cx.ledger.find(git_dir, name.as_str())? {
        recovery::recover(cx, namesake)?;
    }
    cx.ledger.ensure_free(git_dir, &name)?;
    order.dir = order.dir.map(|dir| as_callers_folder(cx, &dir)).transpose()?;
    let mut plan = resolve_request(cx, order)?;
    plan.spec.spawned_by = context::identify_caller(cx).task();
    Ok(plan)
}

/// A planned task keeps the terms that the ledger has for it, whatever the configuration says now.
pub fn resolve_planned(cx: &Context, task: &Task) -> Result<SpawnPlan> {
    let mut plan = resolve_request(cx, lookup::request_of(&cx.ledger, task)?)?;
    (plan.spec.acceptance, plan.spec.setup) =
        (task.spec.acceptance.clone(), task.spec.setup.clone());
    Ok(plan)
}

/// The path from the repository's root. A folder that is not below the caller's is looked for from the root.
fn as_callers_folder(cx: &Context, dir: &Path) -> Result<PathBuf> {
    let Some(here) = cx.current_checkout()? else { return Ok(dir.into()) };
    let named = cx.caller.folder.join(cx.env().expand_home(dir)).canonicalize().ok();
    Ok(named
        .and_then(|path| path.strip_prefix(&here.top).ok().map(PathBuf::from))
        .unwrap_or(dir.into()))
}

fn resolve_request(cx: &Context, order: TaskRequest) -> Result<SpawnPlan> {
    let config = cx.config()?;
    let checks = [&config.checks[..], &acceptance(&order, &config)?.checks].concat();
    let from_callers_head = order.base.is_none() && config.base.is_none();
    let runner = order.runner.unwrap_or_else(|| config.runner.resolve(cx.env()));
    let env = cx.env().clone();
    let runner_works = std::thread::spawn(move || fleet_runners::connect(runner, &env).version());
    let router = Router::new(config, &order.choices, cx.env())?;
    let route = accounts::choose_route(cx, &router, &checks)?;
    let spec = spec_for(cx, &order, &router, route.agent.clone())?;
    runner_works.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
    if let Some(dir) =
        spec.dir.as_ref().filter(|dir| !Repo::new(&spec.repo, cx.env()).has_folder(&spec.base, dir))
    {
        let problem = format!("the base, {}, has no folder {}", spec.base.short(), dir.display());
        return Err(Error::new(Code::BadInput, problem)
            .hint("name a folder that is committed, as in --dir packages/api"));
    }
    let branch_is_fixed = order.branch.is_some();
    Ok(SpawnPlan {
        spec,
        route,
        router,
        is_folder_named: order.dir.is_some(),
        text: order.text,
        branch_is_fixed,
        from_callers_head,
    })
}

/// All but its place.
pub(super) fn spec_for(
    cx: &Context,
    order: &TaskRequest,
    router: &Router,
    agent: Agent,
) -> Result<Spec> {
    let (repo, config) = (cx.repo()?, &router.config);
    let revision = order.base.as_deref().or(config.base.as_deref());
    let base = cx.callers_checkout()?.base(revision.unwrap_or("HEAD"))?;
    Ok(Spec {
        name: parse_name(&order.name)?,
        branch: Branch(order.branch.clone().unwrap_or_default()),
        worktree: Default::default(),
        repo: cx.repo_paths()?,
        base: base.commit,
        base_ref: base.reference,
        acceptance: acceptance(order, config)?,
        push_to: (order.push || config.push)
            .then(|| choose_remote(repo, config, "checked work is to be pushed"))
            .transpose()?,
        setup: config.setup.clone(),
        port: None,
        silent_after: Some(config.silent_after).filter(|limit| !limit.is_zero()),
        asked: router.asked.clone(),
        agent,
        on_limit: config.on_limit,
        runner: order.runner.unwrap_or_else(|| config.runner.resolve(cx.env())),
        headless: None,
        helper: None,
        dir: folder_of(order)?,
        spawned_by: None,
    })
}

/// Completes the plan as `spawn` would, and returns the worker's command line.
pub fn preview_command(cx: &Context, plan: &mut SpawnPlan) -> Result<Vec<String>> {
    choose_location(cx, plan)?;
    Ok(worker::describe_launch(cx, &plan.view().task, None)?.argv)
}

/// Picks a branch and a folder that no earlier task of this name has left behind.
pub(super) fn choose_location(cx: &Context, plan: &mut SpawnPlan) -> Result<()> {
    let (repo, spec) = (cx.repo()?, &mut plan.spec);
    let exists = |branch: &Branch| Ok::<_, Error>(repo.resolve(&branch.reference())?.is_some());
    if plan.branch_is_fixed {
        ensure_new_branch(cx, &spec.branch)?;
    }
    let folder = worktree::worktrees_of(cx, &spec.repo);
    for nth in 1.. {
        let stem = spec.name.stem(nth);
        spec.worktree = folder.join(&stem);
        if !plan.branch_is_fixed {
            spec.branch = Branch(format!("fleet/{stem}"));
        }
        let is_taken =
            spec.worktree.symlink_metadata().is_ok() || is_worktree_reserved(&cx.ledger, spec)?;
        if !is_taken && (plan.branch_is_fixed || !exists(&spec.branch)?) {
            break;
        }
    }
    Ok(())
}

pub fn ensure_new_branch(cx: &Context, branch: &Branch) -> Result<()> {
    if !cx.repo()?.is_valid_branch(branch)? {
        Err(Error::new(Code::BadInput, format!("{:?} is not a valid branch name", branch.0))
            .hint("see `git help check-ref-format`"))
    } else if cx.repo()?.resolve(&branch.reference())?.is_some() {
        let hint =
            format!("to build on it, use `--base {branch}`; the task gets a branch of its own");
        Err(Error::new(Code::BranchInUse, format!("the branch {branch} exists")).hint(hint))
    } else {
        Ok(())
    }
}

/// A task owns its folder even while that is missing.
fn is_worktree_reserved(ledger: &Ledger, spec: &Spec) -> Result<bool> {
    Ok(ledger
        .tasks(Some(&spec.repo.git_dir), false)?
        .iter()
        .any(|task| task.spec.worktree == spec.worktree))
}
