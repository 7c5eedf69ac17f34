//! Everything that can be decided, and every mistake that can be found, before anything is made.

use std::path::{Path, PathBuf};

use crate::config::Config;
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::home;
use crate::model::{Acceptance, Agent, Branch, Order, Spec, Task, TaskId, TaskName};
use crate::ops::routing::{Route, Router};
use crate::ops::{Fleet, View};
use crate::text::counted;

pub struct Plan {
    pub spec: Spec,
    pub route: Route,
    pub(in crate::ops) router: Router,
    pub(super) text: String,
    pub(super) checkout: PathBuf,
    branch_is_fixed: bool,
    from_callers_head: bool,
}

impl Plan {
    /// The task as it would begin.
    pub fn view(&self) -> View {
        let task = Task::new(TaskId::default(), self.spec.clone(), jiff::Timestamp::now());
        View { task, head: None, refusal: None }
    }
}

impl Fleet {
    pub fn plan_spawn(&self, order: Order) -> Result<Plan> {
        let (name, git_dir) = (parse_name(&order.name)?, &self.repo()?.git_dir);
        if let Some(namesake) = self.ledger.find(git_dir, name.as_str())? {
            self.recover(namesake)?;
        }
        self.ledger.ensure_free(git_dir, &name)?;
        self.resolve(order)
    }

    pub(in crate::ops) fn resolve(&self, order: Order) -> Result<Plan> {
        let checkout = self.users_checkout()?;
        let config = Config::load(&self.home.config_file, Some(&checkout))?;
        let checks = acceptance(&order, &config)?.checks;
        let from_callers_head = order.base.is_none() && config.base.is_none();
        let runner = order.runner.unwrap_or_else(|| config.runner.resolve());
        let runner_works = std::thread::spawn(move || runner.runner().version());
        let router = Router::new(config, &order.choices)?;
        let route = self.route(&router, &checks)?;
        let spec = self.specify(&order, &router, route.agent.clone())?;
        runner_works.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        let branch_is_fixed = order.branch.is_some();
        Ok(Plan {
            spec,
            route,
            router,
            checkout,
            text: order.text,
            branch_is_fixed,
            from_callers_head,
        })
    }

    /// All but its place.
    pub(in crate::ops) fn specify(
        &self,
        order: &Order,
        router: &Router,
        agent: Agent,
    ) -> Result<Spec> {
        let (repo, config) = (self.repo()?, &router.config);
        let revision = order.base.as_deref().or(config.base.as_deref());
        let base = Repo::base(&self.cwd, revision.unwrap_or("HEAD"))?;
        Ok(Spec {
            name: parse_name(&order.name)?,
            branch: Branch(order.branch.clone().unwrap_or_default()),
            worktree: Default::default(),
            repo: repo.paths()?,
            base: base.commit,
            base_ref: base.reference,
            acceptance: acceptance(order, config)?,
            push_to: (order.push || config.push)
                .then(|| remote(repo, config, "checked work is to be pushed"))
                .transpose()?,
            setup: config.setup.clone(),
            port: None,
            silent_after: Some(config.silent_after).filter(|limit| !limit.is_zero()),
            asked: router.asked.clone(),
            agent,
            on_limit: config.on_limit,
            runner: order.runner.unwrap_or_else(|| config.runner.resolve()),
            headless: None,
            aide: None,
        })
    }

    /// Completes the plan as `spawn` would, and returns the worker's command line.
    pub fn rehearse(&self, plan: &mut Plan) -> Result<Vec<String>> {
        self.place(plan)?;
        Ok(self.describe_launch(&plan.view().task, None)?.argv)
    }

    /// Picks a branch and a folder that no earlier task of this name has left behind.
    pub(super) fn place(&self, plan: &mut Plan) -> Result<()> {
        let (repo, spec) = (self.repo()?, &mut plan.spec);
        let exists = |branch: &Branch| Ok::<_, Error>(repo.resolve(&branch.reference())?.is_some());
        if plan.branch_is_fixed {
            self.ensure_new(&spec.branch)?;
        }
        let folder = self.worktrees_of(spec);
        for nth in 1.. {
            let stem = spec.name.stem(nth);
            spec.worktree = folder.join(&stem);
            if !plan.branch_is_fixed {
                spec.branch = Branch(format!("fleet/{stem}"));
            }
            let is_taken = spec.worktree.symlink_metadata().is_ok() || self.is_promised(spec)?;
            if !is_taken && (plan.branch_is_fixed || !exists(&spec.branch)?) {
                break;
            }
        }
        Ok(())
    }

    pub(in crate::ops) fn ensure_new(&self, branch: &Branch) -> Result<()> {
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

    pub(in crate::ops) fn worktrees_of(&self, spec: &Spec) -> PathBuf {
        real_path(&self.home.worktrees).join(home::repo_slug(&spec.repo))
    }

    /// A task owns its folder even while that is missing.
    fn is_promised(&self, spec: &Spec) -> Result<bool> {
        Ok(self
            .ledger
            .tasks(Some(&spec.repo.git_dir), false)?
            .iter()
            .any(|task| task.spec.worktree == spec.worktree))
    }

    /// These take a `git status`, so they are best asked for once the worker is under way.
    pub fn warnings(&self, plan: &Plan) -> Result<Vec<String>> {
        let mut warnings = Vec::from_iter(plan.route.warning.clone());
        if plan.from_callers_head && Repo::has_uncommitted_changes(&self.cwd) {
            warnings.push("your uncommitted changes are not in the worker's worktree".into());
        }
        if let Some(reference) = &plan.spec.base_ref
            && let behind @ 1.. = self.repo()?.behind_upstream(reference)?
        {
            let branch = reference.trim_start_matches("refs/heads/");
            warnings.push(format!(
                "the base, {branch}, is {} behind its upstream",
                counted(behind, "commit")
            ));
        }
        if plan.spec.setup.is_empty() && plan.checkout.join(".gitmodules").exists() {
            let setup = r#"setup = ["git submodule update --init --recursive"]"#;
            warnings.push(format!(
                "submodules start empty; to fill them, put this in .fleet.toml: {setup}"
            ));
        }
        Ok(warnings)
    }
}

pub fn parse_name(name: &str) -> Result<TaskName> {
    name.parse().map_err(|why| {
        Error::new(Code::InvalidName, format!("{name:?} cannot name a task: {why}"))
            .hint("use 1 to 64 letters, digits, '.', '_' or '-'")
    })
}

pub fn acceptance(order: &Order, config: &Config) -> Result<Acceptance> {
    let mut checks = Vec::new();
    for check in config.checks.iter().chain(&order.checks) {
        if check.trim().is_empty() {
            return Err(Error::new(Code::BadInput, "a check is empty, so it could never fail")
                .hint("give it a command, or leave it out"));
        } else if !checks.contains(check) {
            checks.push(check.clone());
        }
    }
    let leaves_repo = |glob: &&String| {
        glob.is_empty() || glob.starts_with('/') || glob.split('/').any(|part| part == "..")
    };
    if let Some(glob) = order.scope.iter().find(leaves_repo) {
        return Err(Error::new(
            Code::BadInput,
            format!("the scope {glob:?} is not inside the repository"),
        )
        .hint("write it from the repository's root, as in 'src/**'"));
    }
    Ok(Acceptance {
        needs_commit: !order.no_commit,
        scope: order.scope.clone(),
        checks,
        check_timeout: config.check_timeout,
    })
}

pub fn remote(repo: &Repo, config: &Config, need: &str) -> Result<String> {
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

/// Git and the agents report real paths. The end of this one may not exist yet.
fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => real_path(parent).join(name),
        _ => path.into(),
    })
}
