//! Plans a spawn: decides all that can be decided, and finds every mistake that can be found,
//! before anything is created.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use fleet_model::{
    Agent, AttemptSet, Branch, MachineName, RepoPaths, RunnerKind, Spec, Task, TaskId, TaskName,
    TaskRequest, WorkKind,
};
use jiff::Timestamp;

use super::after::base_after;
use super::borrowed::ensure_no_task_has;
use super::terms::{acceptance, choose_remote, folder_of, parse_name};
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::ops::accounts::{self, Route, Router};
use crate::ops::context::{self, Context, View};
use crate::ops::{far, lookup, recovery, worker, worktree};

/// A checked request for a task, ready for `spawn` to carry out or for a dry run to print.
pub struct SpawnPlan {
    /// The task's spec. Its worktree, and any branch that was not named, are chosen later by
    /// `choose_location`.
    pub spec: Spec,
    /// The profile that the worker would get now. `spawn` chooses again under the routing lock.
    pub route: Route,
    pub router: Router,
    /// The machines among which `spawn` chooses. The router is for the likeliest of them until then.
    pub machines: Vec<MachineName>,
    /// The user's brief, without fleet's ground rules.
    pub text: Arc<str>,
    /// The user's files, of which the worker gets copies.
    pub attachments: Vec<PathBuf>,
    /// Whether the request names the branch.
    is_branch_named: bool,
    /// Whether the request names the folder that the worker runs in.
    pub is_folder_named: bool,
    /// Whether the base is the caller's HEAD, because neither the request nor a setting names a
    /// base.
    pub from_callers_head: bool,
}

impl SpawnPlan {
    /// A view of the task as it would begin. The task is not in the ledger.
    pub fn view(&self) -> View {
        let task = Task::new(TaskId::default(), self.spec.clone(), Timestamp::now());
        View { task, head: None, refusal: None }
    }
}

/// Checks a request for a new task, and plans the task. Fails if the name is in use.
pub fn plan_spawn(cx: &Context, mut request: TaskRequest) -> Result<SpawnPlan> {
    let name = parse_name(&request.name)?;
    let git_dir = &cx.repo()?.git_dir;
    // A killed spawn may still hold the name. Recovering that task frees the name.
    if let Some(namesake) = cx.ledger.find(git_dir, name.as_str())? {
        recovery::recover(cx, namesake)?;
    }
    cx.ledger.ensure_free(git_dir, &name)?;
    request.dir = request.dir.map(|dir| relative_to_root(cx, &dir)).transpose()?;
    let mut plan = resolve_request(cx, request, false)?;
    plan.spec.spawned_by = context::identify_caller(cx).task();
    Ok(plan)
}

/// Plans `count` attempts at a request. Fails, before any has started, if one of them cannot.
pub fn plan_attempts(cx: &Context, request: &TaskRequest, count: u32) -> Result<Vec<SpawnPlan>> {
    let set = AttemptSet { name: parse_name(&request.name)?, count };
    let requests = request.for_attempts(&set).map_err(|why| Error::new(Code::Usage, why))?;
    requests.into_iter().map(|request| plan_spawn(cx, request)).collect()
}

/// Plans the start of a task that is in the ledger as planned. The task keeps the checks, scope and
/// set-up that the ledger has for it, whatever the configuration says now.
///
/// `machine` is the one that a run has chosen. Without it, the choice is left to the spawn.
pub fn resolve_planned(
    cx: &Context,
    task: &Task,
    machine: Option<&MachineName>,
) -> Result<SpawnPlan> {
    let mut request = lookup::request_of(&cx.ledger, task)?;
    if let Some(machine) = machine {
        request.machines = vec![machine.clone()];
    }
    if request.base.is_none() && !request.after.is_empty() {
        request.base = base_after(cx, &task.spec)?.or(task.spec.base_ref.clone());
    }
    let mut plan = resolve_request(cx, request, true)?;
    plan.spec.spawned_by = task.spec.spawned_by;
    plan.spec.acceptance = task.spec.acceptance.clone();
    plan.spec.setup = task.spec.setup.clone();
    Ok(plan)
}

/// Returns the branch of the live task named `base`, unless git knows a revision of that name. Otherwise
/// returns `base` itself.
pub fn branch_if_task(cx: &Context, base: String) -> Result<String> {
    let task = cx.ledger.find(&cx.repo()?.git_dir, &base)?;
    Ok(match task.filter(|task| task.retirement().is_none() && task.spec.has_branch()) {
        Some(task) if cx.callers_checkout()?.base(&base).is_err() => task.spec.branch.0,
        _ => base,
    })
}

/// Converts `dir` from a path relative to the caller's folder to a path from the repository's root.
/// If that leads to nothing in the checkout, `dir` is taken to start from the root already.
fn relative_to_root(cx: &Context, dir: &Path) -> Result<PathBuf> {
    let Some(here) = cx.current_checkout()? else { return Ok(dir.into()) };
    let named = cx.caller.folder.join(cx.env().expand_home(dir)).canonicalize().ok();
    Ok(named
        .and_then(|path| path.strip_prefix(&here.top).ok().map(PathBuf::from))
        .unwrap_or(dir.into()))
}

/// Applies the configuration to a request, and checks the profile, runner, base and folder. A task that
/// `was_planned` starts even if its app has been closed since.
fn resolve_request(cx: &Context, request: TaskRequest, was_planned: bool) -> Result<SpawnPlan> {
    let config = cx.config()?;
    let checks = [&config.checks[..], &acceptance(&request, &config)?.checks].concat();
    let from_callers_head = request.base.is_none() && config.base.is_none();
    let runner = request.runner.unwrap_or_else(|| config.runner.resolve(cx.env()));
    let (env, machine) = (cx.env().clone(), far::likely_machine(&config, &request.machines)?);
    let is_local = machine.is_local();
    if runner.is_app() {
        cx.ledger.ensure_upgraded(runner.title())?;
    }
    let tested = if was_planned && runner.is_app() { RunnerKind::Tmux } else { runner };
    // Testing the runner starts a process, so that happens in parallel with the other checks.
    let runner_check = std::thread::spawn(move || {
        is_local.then(|| fleet_runners::connect(tested, &env).version()).transpose()
    });
    let router = Router::for_task(&machine, config, &request, cx.env())?;
    let route = accounts::choose_route(cx, &router, &checks)?;
    accounts::releases::ensure_release_starts(cx, &route.agent)?;
    let spec = spec_for(cx, &request, &router, route.agent.clone())?;
    ensure_unattended_can_sign(cx, &spec)?;
    runner_check.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
    if let Some(dir) = &spec.dir
        && !Repo::new(&spec.repo, cx.env()).has_folder(&spec.base, dir)
    {
        let problem = format!("the base, {}, has no folder {}", spec.base.short(), dir.display());
        return Err(Error::new(Code::BadInput, problem)
            .hint("name a folder that is committed, as in --dir packages/api"));
    }
    let is_branch_named = request.branch.is_some();
    Ok(SpawnPlan {
        spec,
        route,
        router,
        is_folder_named: request.dir.is_some(),
        machines: request.machines,
        text: request.text,
        attachments: Vec::new(),
        is_branch_named,
        from_callers_head,
    })
}

/// Fails if the task is unattended, and its commits would need a signature that only a person can
/// provide.
pub(super) fn ensure_unattended_can_sign(cx: &Context, spec: &Spec) -> Result<()> {
    if spec.agent.is_unattended && spec.agent.kind.is_built_in() {
        worker::ensure_can_sign(cx.repo()?)
    } else {
        Ok(())
    }
}

/// Builds the spec for a request. The worktree is left empty, and so is the branch unless the
/// request names it.
pub(super) fn spec_for(
    cx: &Context,
    request: &TaskRequest,
    router: &Router,
    agent: Agent,
) -> Result<Spec> {
    let repo = cx.repo()?;
    let config = &router.config;
    let revision = request.base.as_deref().or(config.base.as_deref());
    let base = cx.callers_checkout()?.base(revision.unwrap_or("HEAD"))?;
    Ok(Spec {
        name: parse_name(&request.name)?,
        branch: Branch(request.branch.clone().unwrap_or_default()),
        worktree: Default::default(),
        repo: cx.repo_paths()?,
        base: base.commit,
        base_ref: base.reference,
        acceptance: acceptance(request, config)?,
        push_to: if request.push || config.push {
            Some(choose_remote(repo, config, "checked work is to be pushed")?)
        } else {
            None
        },
        setup: config.setup_commands(),
        port: None,
        silent_after: Some(config.silent_after).filter(|limit| !limit.is_zero()),
        asked: router.asked.clone(),
        agent,
        on_limit: config.on_limit,
        runner: request.runner.unwrap_or_else(|| config.runner.resolve(cx.env())),
        headless: None,
        helper: None,
        dir: folder_of(request)?,
        spawned_by: None,
        attempt_of: request.attempt_of.clone(),
        borrowed: None,
        after: request.after.clone(),
        is_interactive: request.is_interactive,
        placement: None,
        copy_of: None,
        ticket: request.ticket.clone(),
        work_kind: request.kind.clone().map(|name| {
            Box::new(WorkKind { name, escalated_to: None, own_choices: request.choices.clone() })
        }),
        numbers: Vec::new(),
    })
}

/// Completes the plan as `spawn` would, and returns the worker's command line. That is empty for a far
/// machine, which would work it out itself.
pub fn preview_command(cx: &Context, plan: &mut SpawnPlan) -> Result<Vec<String>> {
    choose_location(cx, plan)?;
    if !plan.router.machine.is_local() {
        return Ok(Vec::new());
    }
    Ok(worker::describe_launch(cx, &plan.view().task, None)?.argv)
}

/// Chooses the worktree's path, and the branch unless the request names it. If an earlier task of
/// the same name has left either behind, a number is added to the name.
pub(super) fn choose_location(cx: &Context, plan: &mut SpawnPlan) -> Result<()> {
    let repo = cx.repo()?;
    let spec = &mut plan.spec;
    let exists = |branch: &Branch| Ok::<_, Error>(repo.resolve(&branch.reference())?.is_some());
    if spec.borrowed.is_some() {
        // Another spawn may have taken the branch since this one was planned.
        ensure_no_task_has(cx, &spec.branch)?;
    } else if plan.is_branch_named {
        ensure_new_branch(cx, &spec.branch)?;
    }
    if spec.is_in_users_worktree() {
        return Ok(());
    }
    let is_branch_chosen = plan.is_branch_named || spec.borrowed.is_some();
    let folder = worktree::worktrees_dir(cx, &spec.repo);
    // Each time that it starts, Superset deletes whatever is at the path of a workspace that was once deleted,
    // and Orca gives a path its old name. So no path that an app has shown is used again. No task's name has a `+`.
    let suffix = match spec.runner.is_app() {
        true => format!("+{}", &uuid::Uuid::new_v4().simple().to_string()[..8]),
        false => String::new(),
    };
    for nth in 1.. {
        let stem = spec.name.stem(nth);
        spec.worktree = folder.join(stem.clone() + &suffix);
        if !is_branch_chosen {
            spec.branch = Branch(format!("fleet/{stem}"));
        }
        if !is_taken(cx, &spec.repo, &spec.worktree)?
            && (is_branch_chosen || !exists(&spec.branch)?)
        {
            break;
        }
    }
    Ok(())
}

/// The first path for a worktree of this name that no other task has or has left behind.
pub fn free_worktree(cx: &Context, repo: &RepoPaths, name: &TaskName) -> Result<PathBuf> {
    for nth in 1.. {
        let path = worktree::worktrees_dir(cx, repo).join(name.stem(nth));
        if !is_taken(cx, repo, &path)? {
            return Ok(path);
        }
    }
    unreachable!("there are endless paths")
}

fn is_taken(cx: &Context, repo: &RepoPaths, worktree: &Path) -> Result<bool> {
    Ok(worktree.symlink_metadata().is_ok()
        || cx.ledger.is_worktree_taken(&repo.git_dir, worktree)?)
}

/// Fails unless `branch` is a valid name that no branch has yet.
pub fn ensure_new_branch(cx: &Context, branch: &Branch) -> Result<()> {
    let repo = cx.repo()?;
    if !repo.is_valid_branch(branch)? {
        let message = format!("{:?} is not a valid branch name", branch.0);
        return Err(Error::new(Code::BadInput, message).hint("see `git help check-ref-format`"));
    }
    if repo.resolve(&branch.reference())?.is_some() {
        let hint = format!(
            "rename it or choose another name; `fleet spawn` can also work `--on {branch}`, or build on it with `--base {branch}`"
        );
        return Err(Error::new(Code::BranchInUse, format!("the branch {branch} exists")).hint(hint));
    }
    Ok(())
}
