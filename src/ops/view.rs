//! A task together with its present HEAD, which only git knows.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::PathBuf;

use super::Fleet;
use crate::error::Result;
use crate::git::Repo;
use crate::model::{CommitId, Evidence, RepoPaths, Task, Verdict};
use crate::system::lock::Lock;

#[derive(Debug)]
pub struct View {
    pub task: Task,
    pub head: Option<CommitId>,
    /// Why the operation that returned this was not carried out.
    pub refusal: Option<String>,
}

impl View {
    pub fn verdict(&self) -> Option<Verdict> {
        self.task.verdict_at(self.head.as_ref())
    }

    pub fn evidence(&self) -> Option<&Evidence> {
        self.task.evidence_at(self.head.as_ref())
    }

    pub fn push_error(&self) -> Option<&str> {
        self.task.push_error_at(self.head.as_ref()).filter(|_| self.task.retirement().is_none())
    }
}

impl Fleet {
    pub fn views(&self, tasks: Vec<Task>) -> Result<Vec<View>> {
        let mut by_repo: HashMap<PathBuf, HashMap<PathBuf, CommitId>> = HashMap::new();
        let mut head_of = |task: &Task| -> Result<Option<CommitId>> {
            let (spec, repo) = (&task.spec, Repo::from(&task.spec.repo));
            if let Some(retirement) = task.retirement() {
                return Ok(retirement.head.clone());
            }
            if spec.headless.is_some() || !repo.git_dir.exists() {
                return Ok(None);
            }
            let heads = match by_repo.entry(repo.git_dir.clone()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(unknown) => unknown.insert(self.heads(task)?),
            };
            match heads.get(&spec.worktree) {
                Some(head) => Ok(Some(head.clone())),
                None => repo.resolve(&spec.branch.reference()),
            }
        };
        tasks
            .into_iter()
            .map(|task| Ok(View { head: head_of(&task)?, task, refusal: None }))
            .collect()
    }

    pub fn view(&self, task: Task) -> Result<View> {
        Ok(self.views(vec![task])?.remove(0))
    }

    pub(super) fn refuse(&self, task: Task, reason: impl Into<String>) -> Result<View> {
        Ok(View { refusal: Some(reason.into()), ..self.view(task)? })
    }

    /// Git can trip over a worktree that is half added, so a second try waits for that to end.
    fn heads(&self, task: &Task) -> Result<HashMap<PathBuf, CommitId>> {
        let repo = Repo::from(&task.spec.repo);
        repo.heads().or_else(|_| self.lock_repo(&task.spec.repo).and_then(|_lock| repo.heads()))
    }

    pub(super) fn lock_repo(&self, repo: &RepoPaths) -> Result<Lock> {
        Lock::acquire(&self.ledger.dir.repo_lock(repo))
    }
}
