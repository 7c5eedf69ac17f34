//! Everything that can be decided, and every mistake that can be found, before anything is made.

use std::path::{Component, Path, PathBuf};

use crate::config::Config;
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::home;
use crate::ops::routing::{Route, Router};
use crate::ops::{Fleet, View};
use crate::system::files;
use fleet_model::{Acceptance, Agent, Branch, Spec, Task, TaskId, TaskName, TaskRequest};

pub struct SpawnPlan {
    pub spec: Spec,
    pub route: Route,
    pub(in crate::ops) router: Router,
    pub(super) text: String,

    branch_is_fixed: bool,
    pub(super) is_folder_named: bool,
    pub(super) from_callers_head: bool,
}

impl SpawnPlan {
    /// The task as it would begin.
    pub fn view(&self) -> View {
        let task = Task::new(TaskId::default(), self.spec.clone(), jiff::Timestamp::now());
        View { task, head: None, refusal: None }
    }
}

impl Fleet {
    pub fn plan_spawn(&self, mut order: TaskRequest) -> Result<SpawnPlan> {
        let (name, git_dir) = (parse_name(&order.name)?, &self.repo()?.git_dir);
        if let Some(namesake) = self.ledger.find(git_dir, name.as_str())? {
            self.recover(namesake)?;
        }
        self.ledger.ensure_free(git_dir, &name)?;
        order.dir = order.dir.map(|dir| self.as_callers_folder(&dir)).transpose()?;
        let mut plan = self.resolve(order)?;
        plan.spec.spawned_by = self.identify_caller().task();
        Ok(plan)
    }

    /// A planned task keeps the terms that the ledger has for it, whatever the configuration says now.
    pub(in crate::ops) fn resolve_planned(&self, task: &Task) -> Result<SpawnPlan> {
        let mut plan = self.resolve(self.request_of(task)?)?;
        (plan.spec.acceptance, plan.spec.setup) =
            (task.spec.acceptance.clone(), task.spec.setup.clone());
        Ok(plan)
    }

    /// The path from the repository's root. A folder that is not below the caller's is looked for from the root.
    fn as_callers_folder(&self, dir: &Path) -> Result<PathBuf> {
        let Some(here) = self.current_checkout()? else { return Ok(dir.into()) };
        let named = self.cwd.join(files::expand_home(dir)).canonicalize().ok();
        Ok(named
            .and_then(|path| path.strip_prefix(&here.top).ok().map(PathBuf::from))
            .unwrap_or(dir.into()))
    }

    fn resolve(&self, order: TaskRequest) -> Result<SpawnPlan> {
        let config = self.config()?;
        let checks = [&config.checks[..], &acceptance(&order, &config)?.checks].concat();
        let from_callers_head = order.base.is_none() && config.base.is_none();
        let runner = order.runner.unwrap_or_else(|| config.runner.resolve());
        let runner_works = std::thread::spawn(move || fleet_runners::connect(runner).version());
        let router = Router::new(config, &order.choices)?;
        let route = self.route(&router, &checks)?;
        let spec = self.spec_for(&order, &router, route.agent.clone())?;
        runner_works.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        if let Some(dir) =
            spec.dir.as_ref().filter(|dir| !Repo::from(&spec.repo).has_folder(&spec.base, dir))
        {
            let problem =
                format!("the base, {}, has no folder {}", spec.base.short(), dir.display());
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
    pub(in crate::ops) fn spec_for(
        &self,
        order: &TaskRequest,
        router: &Router,
        agent: Agent,
    ) -> Result<Spec> {
        let (repo, config) = (self.repo()?, &router.config);
        let revision = order.base.as_deref().or(config.base.as_deref());
        let base = self.callers_checkout()?.base(revision.unwrap_or("HEAD"))?;
        Ok(Spec {
            name: parse_name(&order.name)?,
            branch: Branch(order.branch.clone().unwrap_or_default()),
            worktree: Default::default(),
            repo: self.repo_paths()?,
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
            runner: order.runner.unwrap_or_else(|| config.runner.resolve()),
            headless: None,
            helper: None,
            dir: folder_of(order)?,
            spawned_by: None,
        })
    }

    /// Completes the plan as `spawn` would, and returns the worker's command line.
    pub fn preview_command(&self, plan: &mut SpawnPlan) -> Result<Vec<String>> {
        self.choose_location(plan)?;
        Ok(self.describe_launch(&plan.view().task, None)?.argv)
    }

    /// Picks a branch and a folder that no earlier task of this name has left behind.
    pub(super) fn choose_location(&self, plan: &mut SpawnPlan) -> Result<()> {
        let (repo, spec) = (self.repo()?, &mut plan.spec);
        let exists = |branch: &Branch| Ok::<_, Error>(repo.resolve(&branch.reference())?.is_some());
        if plan.branch_is_fixed {
            self.ensure_new_branch(&spec.branch)?;
        }
        let folder = self.worktrees_of(&spec.repo);
        for nth in 1.. {
            let stem = spec.name.stem(nth);
            spec.worktree = folder.join(&stem);
            if !plan.branch_is_fixed {
                spec.branch = Branch(format!("fleet/{stem}"));
            }
            let is_taken =
                spec.worktree.symlink_metadata().is_ok() || self.is_worktree_reserved(spec)?;
            if !is_taken && (plan.branch_is_fixed || !exists(&spec.branch)?) {
                break;
            }
        }
        Ok(())
    }

    pub(in crate::ops) fn ensure_new_branch(&self, branch: &Branch) -> Result<()> {
        if !self.repo()?.is_valid_branch(branch)? {
            Err(Error::new(Code::BadInput, format!("{:?} is not a valid branch name", branch.0))
                .hint("see `git help check-ref-format`"))
        } else if self.repo()?.resolve(&branch.reference())?.is_some() {
            let hint =
                format!("to build on it, use `--base {branch}`; the task gets a branch of its own");
            Err(Error::new(Code::BranchInUse, format!("the branch {branch} exists")).hint(hint))
        } else {
            Ok(())
        }
    }

    pub(in crate::ops) fn worktrees_of(&self, repo: &fleet_model::RepoPaths) -> PathBuf {
        files::real_path(&self.home.worktrees).join(home::repo_slug(repo))
    }

    /// A task owns its folder even while that is missing.
    fn is_worktree_reserved(&self, spec: &Spec) -> Result<bool> {
        Ok(self
            .ledger
            .tasks(Some(&spec.repo.git_dir), false)?
            .iter()
            .any(|task| task.spec.worktree == spec.worktree))
    }
}

pub fn parse_name(name: &str) -> Result<TaskName> {
    name.parse().map_err(|why| {
        Error::new(Code::InvalidName, format!("{name:?} cannot name a task: {why}"))
            .hint("use 1 to 64 letters, digits, '.', '_' or '-'")
    })
}

/// `None` for the root.
pub fn folder_of(order: &TaskRequest) -> Result<Option<PathBuf>> {
    let Some(dir) = &order.dir else { return Ok(None) };
    let parts = dir.components().filter(|part| *part != Component::CurDir);
    if !parts.clone().all(|part| matches!(part, Component::Normal(_))) {
        return Err(Error::new(
            Code::BadInput,
            format!("the folder {} is not inside the repository", dir.display()),
        )
        .hint("write it from the repository's root, as in packages/api"));
    }
    Ok(Some(parts.collect::<PathBuf>()).filter(|dir| !dir.as_os_str().is_empty()))
}

pub fn acceptance(order: &TaskRequest, config: &Config) -> Result<Acceptance> {
    let acceptance = Acceptance {
        needs_commit: !order.no_commit,
        scope: order.scope.clone(),
        checks: order.checks.clone(),
        configured_checks: Some(config.checks.clone()),
        check_timeout: config.check_timeout,
    };
    ensure_usable(&acceptance).map(|()| acceptance)
}

/// Refuses an empty check, and a scope that no file could match.
pub fn ensure_usable(acceptance: &Acceptance) -> Result<()> {
    if acceptance.configured().iter().chain(&acceptance.checks).any(|check| check.trim().is_empty())
    {
        return Err(Error::new(Code::BadInput, "a check is empty, so it could never fail")
            .hint("give it a command, or leave it out"));
    }
    let leaves_repo = |glob: &&String| {
        glob.is_empty() || glob.starts_with('/') || glob.split('/').any(|part| part == "..")
    };
    if let Some(glob) = acceptance.scope.iter().find(leaves_repo) {
        return Err(Error::new(
            Code::BadInput,
            format!("the scope {glob:?} is not inside the repository"),
        )
        .hint("write it from the repository's root, as in 'src/**'"));
    }
    Ok(())
}

pub fn choose_remote(repo: &Repo, config: &Config, need: &str) -> Result<String> {
    let remotes = repo.remotes()?;
    let problem = match config
        .remote
        .clone()
        .map_or_else(|| repo.default_remote(), |named| Ok(Some(named)))?
    {
        Some(remote) if remotes.contains(&remote) => return Ok(remote),
        Some(remote) => format!("this repository has no remote named {remote:?}"),
        None if remotes.is_empty() => "this repository has no remote".into(),
        None => format!("it is unclear which remote is meant: {}", remotes.join(", ")),
    };
    Err(Error::new(Code::BadInput, format!("{need}, but {problem}"))
        .hint("add one with `git remote add`, or name one with `remote` in config.toml"))
}
