//! Removes a task's worktree. Its branch stays, and so does everything that cannot be made again.
//!
//! Renaming the worktree is the one step that decides it. A retire that is killed before that is
//! called off by the next command, and one killed after it is finished.

mod disposable;
mod guard;

use std::fs;
use std::path::PathBuf;

use jiff::Timestamp;

use super::{Fleet, View};
use crate::error::{Code, Context, Result};
use crate::git::{Checkout, Repo};
use crate::home;
use crate::ledger::Unreadable;
use crate::system::{files, processes};
pub(super) use disposable::Disposable;
use fleet_model::{Event, MessageId, Phase, Retirement, Task};

impl Fleet {
    /// Trouble with one task's files or pane is its refusal, so that the others are still retired.
    pub fn retire(&self, task: &Task, abandon: bool) -> Result<View> {
        if task.spec.headless.is_some() {
            return self.retire_run(task, abandon);
        }
        let disposable = Disposable::new(&self.config()?.disposable)?;
        match self.try_retire(task, abandon, &disposable) {
            Err(error) if matches!(error.code, Code::Git | Code::Io | Code::Runner) => {
                self.refuse(self.ledger.task(task.id)?, error.message)
            }
            result => result,
        }
    }

    /// A headless run has only its row to lose.
    fn retire_run(&self, task: &Task, abandon: bool) -> Result<View> {
        let (task, lock) = self.lock_task(task.id)?;
        if !abandon && !task.is_at_rest() {
            return self.refuse(task, "it has not ended");
        }
        match self.end_worker(task, abandon, &lock)? {
            (task, Some(reason)) => self.refuse(task, reason),
            (task, None) => self.view(self.mark_retired(&task, false)?),
        }
    }

    /// Retires a task that has nothing in any repository.
    pub(super) fn mark_retired(&self, task: &Task, abandoned: bool) -> Result<Task> {
        let nothing =
            Retirement { head: None, keep: Vec::new(), rescue_refs: Vec::new(), abandoned };
        files::remove_tree(&self.task_dir(task).workers())?;
        files::remove_tree(&self.task_dir(task).scratch())?;
        self.ledger.update(task.id, |_| Ok(vec![Event::Retiring(nothing), Event::Retired]))
    }

    fn try_retire(&self, task: &Task, abandon: bool, disposable: &Disposable) -> Result<View> {
        let (task, lock) = self.lock_task(task.id)?;
        let view = self.view(task)?;
        if view.task.retirement().is_some() {
            return Ok(view);
        }
        // A refusal should not cost the task its worker.
        if !abandon && let Err(reason) = self.clearance(&view)? {
            return self.refuse(view.task, reason);
        }
        let task = match self.end_worker(view.task, abandon, &lock)? {
            (task, Some(reason)) => return self.refuse(task, reason),
            (task, None) => task,
        };
        self.remove_finished_helper(&task)?;
        if task.phase == Phase::Planned {
            return self.view(self.mark_retired(&task, true)?);
        }
        processes::end_owned_by(&self.task_dir(&task).0);
        self.put_back(&task)?;

        // Nothing of ours can write to the worktree any more, so this is the look that counts.
        let view = self.view(task)?;
        let spec = &view.task.spec;
        let prefix = rescue_prefix(&view.task);
        let mut plan = Retirement {
            head: view.head.clone(),
            keep: Vec::new(),
            rescue_refs: Vec::new(),
            abandoned: abandon,
        };
        if abandon {
            rescue(&view.task, &prefix, disposable, &mut plan)?;
        } else {
            match self.clearance(&view)? {
                Ok(ignored) => plan.keep = disposable.worth_keeping(&spec.worktree, ignored),
                Err(reason) => return self.refuse(view.task, reason),
            }
        }
        plan.rescue_refs.extend(Repo::from(&spec.repo).rescue_strays(
            &spec.worktree,
            &spec.branch,
            &prefix,
        )?);
        self.view(self.remove_worktree(&view.task, plan)?)
    }

    fn remove_worktree(&self, task: &Task, plan: Retirement) -> Result<Task> {
        let worktree = &task.spec.worktree;
        self.ledger.record(task.id, Event::Retiring(plan.clone()))?;
        files::optional(fs::rename(worktree, home::retiring_path(worktree, task.id)))
            .at("remove", worktree)?;
        self.finish_retiring(task, &plan)
    }

    /// Safe to repeat.
    pub(super) fn finish_retiring(&self, task: &Task, plan: &Retirement) -> Result<Task> {
        let (spec, repo) = (&task.spec, Repo::from(&task.spec.repo));
        let (departing, archive) =
            (home::retiring_path(&spec.worktree, task.id), self.archive_of(task));
        for path in &plan.keep {
            let path = path.components().as_path();
            if departing.join(path).symlink_metadata().is_ok() {
                files::move_path(&departing.join(path), &archive.join(path))?;
            }
        }
        let modules = repo.admin_dir(&spec.worktree).map(|admin| admin.join("modules"));
        if let Some(modules) = modules.filter(|dir| plan.abandoned && dir.exists()) {
            files::move_path(&modules, &archive.join(".git-submodules/modules"))?;
        }
        files::remove_tree(&departing)?;
        self.discard_checkout(&spec.repo, &spec.worktree)?;
        files::remove_tree(&self.task_dir(task).workers())?;
        files::remove_tree(&self.task_dir(task).scratch())?;
        self.ledger.record(task.id, Event::Retired)
    }

    /// Drops the named tasks that cannot be read, and returns them. Their worktrees and branches stay.
    pub fn drop_unreadable(&self, names: &[String]) -> Result<Vec<Unreadable>> {
        let mut unreadable = self.ledger.listing(Some(self.scope()?), false)?.unreadable;
        unreadable.retain(|task| names.contains(&task.name));
        for task in &unreadable {
            super::refuse_workers("drop a task")?;
            processes::end_owned_by(&self.ledger.dir.task(task.id).0);
            self.ledger.drop_unreadable(task)?;
        }
        Ok(unreadable)
    }

    /// False once the user has deleted it.
    pub fn has_its_branch(&self, task: &Task) -> bool {
        Repo::from(&task.spec.repo)
            .resolve(&task.spec.branch.reference())
            .is_ok_and(|tip| tip.is_some())
    }

    pub fn archive_of(&self, task: &Task) -> PathBuf {
        self.task_dir(task).archive()
    }
}

pub(super) fn rescue_prefix(task: &Task) -> String {
    let now = Timestamp::now().strftime("%Y%m%dT%H%M%S");
    format!("refs/fleet/rescue/{}/{now}-{}", task.name().stem(1), task.id)
}

/// Saves the commits and files under refs, and marks for the archive what a commit cannot hold.
fn rescue(task: &Task, prefix: &str, disposable: &Disposable, plan: &mut Retirement) -> Result<()> {
    let spec = &task.spec;
    let (repo, checkout) = (Repo::from(&spec.repo), Checkout(&spec.worktree));
    let branch_tip = repo.resolve(&spec.branch.reference())?;
    // If the branch has been deleted, only a reflog or the ledger still knows its commits.
    let recorded = task
        .verification
        .evidence
        .as_ref()
        .map(|evidence| repo.resolve(&evidence.head.0))
        .transpose()?
        .flatten();
    let tip = branch_tip.clone().or_else(|| repo.last_head(&spec.worktree)).or(recorded);
    let saved = checkout.inspect().and_then(|mut found| {
        found.ignored.extend(found.untracked.extract_if(.., |path| MessageId::names_a_file(path)));
        found.head = found.head.or(tip.clone());
        Ok((repo.rescue_files(&checkout, &found, prefix)?, found))
    });
    let mut saved_head = None;
    match saved {
        Ok((reference, found)) => {
            plan.rescue_refs.push(reference);
            plan.keep = disposable.worth_keeping(&spec.worktree, found.ignored);
            let repositories =
                found.untracked.into_iter().filter(|path| spec.worktree.join(path).is_dir());
            plan.keep.extend(repositories.chain(found.submodules));
            saved_head = found.head;
        }
        // Git cannot read the worktree, so all of it is kept.
        Err(_) => {
            for entry in files::optional(fs::read_dir(&spec.worktree))
                .at("read", &spec.worktree)?
                .into_iter()
                .flatten()
            {
                plan.keep.push(entry.at("read", &spec.worktree)?.file_name().into());
            }
        }
    }
    if let Some(tip) = tip.filter(|tip| branch_tip.is_none() || Some(tip) != saved_head.as_ref()) {
        plan.rescue_refs.push(repo.keep(&format!("{prefix}/branch"), &tip)?);
    }
    Ok(())
}
