//! Makes a task: a row, a branch, a worktree, a brief and a worker, or else none of them.

mod plan;
mod ports;

use std::path::Path;

use super::Fleet;
use crate::briefs;
use crate::error::{Code, Error, Result};
use crate::git::{Checkout, Repo};
use crate::model::{Event, Exit, MessageId, Phase, Spec, Task};
use crate::system::lock::Lock;
use crate::system::{files, processes};
pub(super) use plan::parse_name;
pub use plan::{Order, Plan};

impl Fleet {
    pub fn spawn(&self, plan: &mut Plan) -> Result<Task> {
        let repo_lock = self.lock_repo(&plan.spec.repo)?;
        self.place(plan)?;
        let routing = self.lock_routing()?;
        plan.route = self.route(&plan.router, &plan.spec.acceptance.checks)?;
        plan.spec.agent = plan.route.agent.clone();
        let (task, lock) = self.ledger.create(plan.spec.clone(), ports::free_block)?;
        drop(routing);
        let source = &plan.checkout;
        let (owner, caller) = (self.dir(&task).0, &self.cwd);
        let brief = briefs::brief(&plan.text, &task.spec);
        // Git's part takes longest, so the pane opens meanwhile.
        let (checked_out, opened) = std::thread::scope(|scope| {
            let checkout = scope.spawn(|| {
                add_worktree(&task.spec, caller, &owner)?;
                drop(repo_lock);
                fill_worktree(&task.spec, source, &owner)
            });
            let opened = files::write_durably(&self.dir(&task).message(MessageId::BRIEF), &brief)
                .and_then(|()| self.open_pane(&task, &lock));
            (checkout.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), opened)
        });
        let started = checked_out.and(opened).and_then(|sender| {
            files::replace(&task.spec.worktree.join(MessageId::BRIEF.file_name()), &brief)?;
            self.start(&task, sender, None)
        });
        started.or_else(|error| {
            let task = self.call_off_launch(&task, Exit::Failed(error.to_string()))?;
            if task.phase != Phase::Spawning {
                return Ok(task);
            }
            if let Err(leftover) = self.undo_spawn(&task, &lock) {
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
        processes::end_owned_by(&self.dir(task).0);
        files::remove_tree(&spec.worktree)?;
        if spec.headless.is_none() && repo.git_dir.exists() {
            let _lock = self.lock_repo(&spec.repo)?;
            repo.forget_worktree(&spec.worktree)?;
            repo.delete_branch_at(&spec.branch, &spec.base)?;
        }
        self.ledger.record(task.id, Event::SpawnUndone)?;
        files::remove_tree(&self.dir(task).0)
    }
}

fn add_worktree(spec: &Spec, caller: &Path, owner: &Path) -> Result<()> {
    files::make_parent(&spec.worktree)?;
    Repo::from(&spec.repo).ignore_message_files()?;
    Repo::add_worktree(caller, &spec.worktree, &spec.branch, &spec.base, owner).map_err(|error| {
        match error.code {
            Code::Git => {
                error.hint("if the branch's name is at fault, choose another with --branch")
            }
            _ => error,
        }
    })
}

fn fill_worktree(spec: &Spec, source: &Path, owner: &Path) -> Result<()> {
    Checkout(&spec.worktree).populate(&spec.base, owner)?;
    let name = MessageId::BRIEF.file_name();
    if spec.worktree.join(&name).symlink_metadata().is_ok() {
        return Err(Error::new(
            Code::BadInput,
            format!("the base has a file named {name}, where the brief goes"),
        )
        .hint(format!("remove it with `git rm {name}`, and commit")));
    }
    Checkout(&spec.worktree).include_from(&Checkout(source))
}
