//! Makes a task: a row, a branch, a worktree, a brief and a worker, or else none of them.

mod plan;
pub(super) mod ports;
mod warnings;

use std::path::Path;

use super::Fleet;
use super::baseline::Baseline;
use super::worktree::WorktreeSource;
use crate::briefs;
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::home::TaskDir;
use crate::system::lock::Lock;
use crate::system::{files, processes};
use fleet_model::{Event, MessageId, Phase, Spec, Task, TaskRequest, WorkerExit, envelope};
pub use plan::SpawnPlan;
pub(super) use plan::{acceptance, choose_remote, ensure_usable, folder_of, parse_name};

impl Fleet {
    pub fn spawn(&self, plan: &mut SpawnPlan) -> Result<Task> {
        self.spawn_as(plan, None)
    }

    /// Starts a task that was planned, from its target as that is now.
    pub(super) fn start_planned(&self, task: &Task) -> Result<Task> {
        let (task, lock) = self.lock_task(task.id)?;
        if !self.claim_ticket(&task)? {
            return Ok(task);
        } else if let Some(settings) = task.run.settings.as_ref().filter(|_| task.lands_by_pr()) {
            self.fresh_tip(&task, &settings.into)?;
        }
        self.spawn_as(&mut self.resolve_planned(&task)?, Some((task, lock)))
    }

    pub(super) fn request_of(&self, task: &Task) -> Result<TaskRequest> {
        match task.run.request.map(|cursor| self.ledger.event(cursor)).transpose()? {
            Some(Event::Planned { order, .. }) => Ok(*order),
            _ => Err(Error::new(Code::Ledger, format!("the order for {} is missing", task.name()))),
        }
    }

    fn spawn_as(&self, plan: &mut SpawnPlan, planned: Option<(Task, Lock)>) -> Result<Task> {
        let draft = planned.as_ref().and_then(|(task, _)| task.helpers.draft);
        let draft = draft.map(|cursor| self.helper_reply(cursor)).transpose()?.flatten();
        let source = self.worktree_source()?;
        let repo_lock = self.lock_repo(&plan.spec.repo)?;
        self.choose_location(plan)?;
        let routing = self.lock_routing()?;
        plan.route = self.route(&plan.router, &plan.spec.check_commands())?;
        plan.spec.agent = plan.route.agent.clone();
        let (task, lock) = match planned {
            Some((task, lock)) => {
                (self.ledger.begin(task.id, plan.spec.clone(), ports::free_block)?, lock)
            }
            None => self.ledger.create(plan.spec.clone(), ports::free_block)?,
        };
        drop(routing);
        let brief = match &task.goal {
            Some(goal) => briefs::goal::advise(&plan.text, goal, &task.spec),
            None => briefs::brief(&plan.text, draft.as_deref().map(envelope::without), &task),
        };
        self.provision(&task, &brief, &source, repo_lock, &lock)
    }

    /// Gives a new row its worktree, brief and worker.
    pub(super) fn provision(
        &self,
        task: &Task,
        brief: &str,
        source: &WorktreeSource,
        repo_lock: Lock,
        lock: &Lock,
    ) -> Result<Task> {
        let dir = self.task_dir(task);
        let remembered = self.with_shared_settings(&task.spec.repo, |settings| settings.remember());
        // Git's part takes longest, so the pane opens meanwhile.
        let (checked_out, opened) = std::thread::scope(|scope| {
            let checkout = scope.spawn(|| {
                remembered?;
                add_worktree(&task.spec, source, &dir.0)?;
                drop(repo_lock);
                fill_worktree(&task.spec, source, &dir)
            });
            let opened =
                files::write_durably(&self.task_dir(task).message(MessageId::BRIEF), brief)
                    .and_then(|()| self.open_pane(task, lock));
            (checkout.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), opened)
        });
        let started = checked_out.and(opened).and_then(|sender| {
            files::replace(&task.spec.folder().join(MessageId::BRIEF.file_name()), brief)?;
            self.start_host(task, sender, None)
        });
        started.or_else(|error| {
            let task = self.call_off_launch(task, WorkerExit::Failed(error.to_string()))?;
            if task.phase != Phase::Spawning {
                return Ok(task);
            }
            if let Err(leftover) = self.undo_spawn(&task, lock) {
                self.say(format!(
                    "warning: the next command will try again to undo this spawn: {leftover}"
                ));
            }
            Err(error)
        })
    }

    /// No worker has run, so nothing here is anyone's work. Safe to repeat.
    pub(super) fn undo_spawn(&self, task: &Task, _held: &Lock) -> Result<()> {
        let (spec, repo) = (&task.spec, Repo::from(&task.spec.repo));
        // A killed spawn's git may still be checking out.
        processes::end_owned_by(&self.task_dir(task).0);
        files::remove_tree(&spec.worktree)?;
        if spec.headless.is_none() && repo.git_dir.exists() {
            self.discard_checkout(&spec.repo, &spec.worktree)?;
            if spec.has_branch() {
                repo.delete_branch_at(&spec.branch, &spec.base)?;
            }
        }
        match self.ledger.record(task.id, Event::SpawnUndone)?.phase {
            Phase::Planned => files::remove_tree(&self.task_dir(task).workers()),
            _ => files::remove_tree(&self.task_dir(task).0),
        }
    }
}

fn add_worktree(spec: &Spec, source: &WorktreeSource, owner: &Path) -> Result<()> {
    files::make_parent(&spec.worktree)?;
    Repo::from(&spec.repo).ignore_message_files()?;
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

fn fill_worktree(spec: &Spec, source: &WorktreeSource, dir: &TaskDir) -> Result<()> {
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
        && crate::git::Checkout(&spec.worktree).tracks(&spec.folder().join(&name))?
    {
        return Err(Error::new(
            Code::BadInput,
            format!("the base has a file named {name}, where the brief goes"),
        )
        .hint(format!("remove it with `git rm {name}`, and commit")));
    }
    Baseline::of_new(spec, is_touched)?.write(dir)
}
