//! A task together with its present HEAD, which only git knows.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::PathBuf;

use fleet_model::text::one_line;
use fleet_model::{CommitId, Evidence, Landing, Task, Verdict};

use super::Context;
use super::locks::lock_repo;
use crate::error::Result;
use crate::git::Repo;

#[derive(Debug, Clone, PartialEq)]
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

    pub fn rejection(&self) -> Option<String> {
        self.task.rejection_at(self.head.as_ref())
    }

    /// The merge of this HEAD that did not succeed.
    pub fn failed_merge(&self) -> Option<&Landing> {
        self.task
            .landing_at(self.head.as_ref())
            .filter(|landing| landing.has_failed() || self.task.is_merge_undone())
    }

    /// Why it is neither checked nor approved.
    pub fn why_unproven(&self) -> Option<String> {
        let verify = format!("`fleet verify {}`", self.task.name());
        match (self.verdict(), self.rejection()) {
            (_, Some(why)) => Some(format!("it was rejected: {}", one_line(&why, 300))),
            (Some(verdict), _) if verdict.is_proven() => None,
            (Some(_), _) => {
                Some(format!("it is only claimed, not checked at its HEAD; run {verify}"))
            }
            (None, _) => Some(format!(
                "it is {}, and not checked; if the work is finished, run {verify}",
                self.task.state()
            )),
        }
    }

    pub fn pr_to_repair(&self) -> Option<&fleet_model::PrSnapshot> {
        self.task.pr_at(self.head.as_ref()).filter(|pull| pull.needs_repair())
    }

    pub fn push_error(&self) -> Option<&str> {
        self.task.push_error_at(self.head.as_ref()).filter(|_| self.task.retirement().is_none())
    }
}

pub fn views_of(cx: &Context, tasks: Vec<Task>) -> Result<Vec<View>> {
    let mut by_repo: HashMap<PathBuf, HashMap<PathBuf, CommitId>> = HashMap::new();
    let mut head_of = |task: &Task| -> Result<Option<CommitId>> {
        let (spec, repo) = (&task.spec, Repo::new(&task.spec.repo, cx.env()));
        if let Some(retirement) = task.retirement() {
            return Ok(retirement.head.clone());
        }
        if !spec.has_branch() || !repo.git_dir.exists() {
            return Ok(None);
        }
        let heads = match by_repo.entry(repo.git_dir.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => unknown.insert(worktree_heads(cx, task)?),
        };
        match heads.get(&spec.worktree) {
            Some(head) => Ok(Some(head.clone())),
            None => repo.resolve(&spec.branch.reference()),
        }
    };
    tasks.into_iter().map(|task| Ok(View { head: head_of(&task)?, task, refusal: None })).collect()
}

pub fn view_of(cx: &Context, task: Task) -> Result<View> {
    Ok(views_of(cx, vec![task])?.remove(0))
}

pub fn refuse(cx: &Context, task: Task, reason: impl Into<String>) -> Result<View> {
    Ok(View { refusal: Some(reason.into()), ..view_of(cx, task)? })
}

/// Git can trip over a worktree that is half added, so a second try waits for that to end.
fn worktree_heads(cx: &Context, task: &Task) -> Result<HashMap<PathBuf, CommitId>> {
    let repo = Repo::new(&task.spec.repo, cx.env());
    repo.heads().or_else(|_| lock_repo(&cx.ledger, &task.spec.repo).and_then(|_lock| repo.heads()))
}
