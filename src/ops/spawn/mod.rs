//! Makes a task: a row, a branch, a worktree, a brief and a worker, or else none of them.

mod plan;
mod ports;

use std::path::Path;

use super::Fleet;
use crate::briefs;
use crate::error::{Code, Error, Result};
use crate::git::{Checkout, Repo};
use crate::model::{Event, Exit, MessageId, Phase, Task};
use crate::system::lock::Lock;
use crate::system::{files, processes};
pub use plan::{Order, Plan};

impl Fleet {
    pub fn spawn(&self, mut plan: Plan) -> Result<Task> {
        let repo_lock = self.lock_repo(&plan.spec.repo)?;
        // Another spawn may have taken the branch since it was planned.
        self.place(&mut plan)?;
        let (task, lock) = self.ledger.create(plan.spec, ports::free_block)?;
        let added = self.add_worktree(&task);
        drop(repo_lock);

        let built = added.and_then(|()| self.fill_worktree(&task, &plan.checkout, &plan.text));
        built.and_then(|()| self.launch(&task, None, &lock)).or_else(|error| {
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

    fn add_worktree(&self, task: &Task) -> Result<()> {
        let spec = &task.spec;
        files::make_parent(&spec.worktree)?;
        self.repo()?.ignore_message_files()?;
        Repo::add_worktree(&self.cwd, &spec.worktree, &spec.branch, &spec.base, &self.dir(task).0)
            .map_err(|error| match error.code {
                Code::Git => {
                    error.hint("if the branch's name is at fault, choose another with --branch")
                }
                _ => error,
            })
    }

    fn fill_worktree(&self, task: &Task, source: &Path, text: &str) -> Result<()> {
        let spec = &task.spec;
        Checkout(&spec.worktree).populate(&spec.base, &self.dir(task).0)?;
        Checkout(&spec.worktree).include_from(&Checkout(source))?;
        let name = MessageId::BRIEF.file_name();
        if spec.worktree.join(&name).symlink_metadata().is_ok() {
            return Err(Error::new(
                Code::BadInput,
                format!("the base has a file named {name}, where the brief goes"),
            )
            .hint(format!("remove it with `git rm {name}`, and commit")));
        }
        self.write_message(task, MessageId::BRIEF, &briefs::brief(text, spec))
    }

    /// No worker has run, so nothing here is anyone's work. Safe to repeat.
    pub(super) fn undo_spawn(&self, task: &Task, _held: &Lock) -> Result<()> {
        let (spec, repo) = (&task.spec, Repo::from(&task.spec.repo));
        // A killed spawn's git may still be checking out.
        processes::end_owned_by(&self.dir(task).0);
        files::remove_tree(&spec.worktree)?;
        if repo.git_dir.exists() {
            let _lock = self.lock_repo(&spec.repo)?;
            repo.forget_worktree(&spec.worktree)?;
            repo.delete_branch_at(&spec.branch, &spec.base)?;
        }
        self.ledger.record(task.id, Event::SpawnUndone)?;
        files::remove_tree(&self.dir(task).0)
    }
}
