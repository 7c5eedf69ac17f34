//! Pairs a task with its present HEAD. The ledger ties checks, reviews and merges to a commit, and
//! only git knows whether the task is still at that commit.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::PathBuf;

use fleet_model::text::one_line;
use fleet_model::{CommitId, Evidence, Landing, PrSnapshot, Task, TaskId, Verdict};

use super::Context;
use super::locks::lock_repo;
use crate::error::Result;
use crate::git::Repo;

/// A task together with its present HEAD. Most operations on a task return a view.
#[derive(Debug, Clone, PartialEq)]
pub struct View {
    pub task: Task,
    /// For a retired task, its HEAD when it was retired. `None` if the task has no branch, or if
    /// the branch or the repository is gone.
    pub head: Option<CommitId>,
    /// Why the operation that returned this view was not carried out. `None` if it was.
    pub refusal: Option<String>,
}

impl View {
    /// How far the work at HEAD is proven. `None` if the work is neither claimed nor checked.
    pub fn verdict(&self) -> Option<Verdict> {
        self.task.verdict_at(self.head.as_ref())
    }

    /// The result of verifying HEAD. `None` if HEAD has not been verified.
    pub fn evidence(&self) -> Option<&Evidence> {
        self.task.evidence_at(self.head.as_ref())
    }

    /// Why the work at HEAD was rejected, if it was.
    pub fn rejection(&self) -> Option<String> {
        self.task.rejection_at(self.head.as_ref())
    }

    /// The attempt to merge HEAD, if that attempt failed or the merge was later undone.
    pub fn failed_merge(&self) -> Option<&Landing> {
        self.task
            .landing_at(self.head.as_ref())
            .filter(|landing| landing.has_failed() || self.task.is_merge_undone())
    }

    /// Why the work at HEAD is neither checked nor approved. `None` if the work is proven.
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

    /// Why the work at HEAD may not land until a doubt is answered, and how to answer it.
    pub fn why_held(&self) -> Option<String> {
        let (why, name) = (self.task.why_held_at(self.head.as_ref())?, self.task.name());
        Some(format!(
            "{why}. Have it corrected with `fleet send`, or if `fleet diff {name}` is as you want it: \
             fleet verify {name} --accept"
        ))
    }

    /// The pull request that holds HEAD, if the pull request needs a repair.
    pub fn pr_to_repair(&self) -> Option<&PrSnapshot> {
        self.task.pr_at(self.head.as_ref()).filter(|pull| pull.needs_repair())
    }

    /// Why pushing HEAD failed, if it did. Always `None` for a retired task.
    pub fn push_error(&self) -> Option<&str> {
        if self.task.retirement().is_some() {
            return None;
        }
        self.task.push_error_at(self.head.as_ref())
    }
}

/// The HEAD of each worktree of a repository, by the worktree's path.
type WorktreeHeads = HashMap<PathBuf, CommitId>;

/// Looks up each task's HEAD. Git lists the worktrees of each repository only once.
pub fn views_of(cx: &Context, tasks: Vec<Task>) -> Result<Vec<View>> {
    let mut heads_by_repo = HashMap::new();
    let mut far_heads = far_heads(cx, &tasks)?;
    let heads = tasks.iter().map(|task| match far_heads.remove(&task.id) {
        Some(head) => Ok(head),
        None => head_of(cx, task, &tasks, &mut heads_by_repo),
    });
    let heads = heads.collect::<Result<Vec<_>>>()?;
    Ok(tasks
        .into_iter()
        .zip(heads)
        .map(|(task, head)| View { task, head, refusal: None })
        .collect())
}

/// Looks up one task's HEAD.
pub fn view_of(cx: &Context, task: Task) -> Result<View> {
    Ok(views_of(cx, vec![task])?.remove(0))
}

/// Returns the task's view with the reason why an operation was not carried out. A refusal is not
/// an error, so a command can go on to its other tasks.
pub fn refuse(cx: &Context, task: Task, reason: impl Into<String>) -> Result<View> {
    Ok(View { refusal: Some(reason.into()), ..view_of(cx, task)? })
}

/// The tip of the branch of each far task that is not retired.
fn far_heads(cx: &Context, tasks: &[Task]) -> Result<HashMap<TaskId, Option<CommitId>>> {
    let mut by_repo: HashMap<_, Vec<&Task>> = HashMap::new();
    for task in
        tasks.iter().filter(|it| it.is_far() && it.spec.has_branch() && it.retirement().is_none())
    {
        by_repo.entry(&task.spec.repo.git_dir).or_default().push(task);
    }
    let mut heads = HashMap::new();
    for (git_dir, tasks) in by_repo.into_iter().filter(|(git_dir, _)| git_dir.exists()) {
        let branches: Vec<_> = tasks.iter().map(|task| &task.spec.branch).collect();
        let tips = Repo::at(git_dir.clone(), cx.env()).resolve_branches(&branches)?;
        heads.extend(tasks.iter().map(|task| task.id).zip(tips));
    }
    Ok(heads)
}

/// The HEAD of the task's worktree, or the tip of its branch if git does not list the worktree.
fn head_of(
    cx: &Context,
    task: &Task,
    all: &[Task],
    heads_by_repo: &mut HashMap<PathBuf, WorktreeHeads>,
) -> Result<Option<CommitId>> {
    let spec = &task.spec;
    let repo = Repo::new(&spec.repo, cx.env());
    if let Some(retirement) = task.retirement() {
        return Ok(retirement.head.clone());
    }
    if !spec.has_branch() || !repo.git_dir.exists() {
        return Ok(None);
    }
    let heads = match heads_by_repo.entry(repo.git_dir.clone()) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(unknown) => unknown.insert(worktree_heads(cx, task, all)?),
    };
    match heads.get(&spec.worktree) {
        Some(head) => Ok(Some(head.clone())),
        None => repo.resolve(&spec.branch.reference()),
    }
}

/// Lists the worktrees of the task's repository, or at least those of `all` the tasks. Git can fail while another process is adding a
/// worktree, so a failure is retried under the repository's lock.
fn worktree_heads(cx: &Context, task: &Task, all: &[Task]) -> Result<WorktreeHeads> {
    const FEW: usize = 32;
    let repo = Repo::new(&task.spec.repo, cx.env());
    let has_worktree = |other: &&Task| {
        other.spec.repo.git_dir == repo.git_dir
            && other.spec.has_branch()
            && !other.is_far()
            && other.retirement().is_none()
    };
    let wanted: Vec<_> =
        all.iter().filter(has_worktree).map(|it| it.spec.worktree.as_path()).collect();
    if wanted.len() <= FEW {
        return repo.heads_of(&wanted);
    }
    repo.heads().or_else(|_| {
        let _lock = lock_repo(&cx.ledger, &task.spec.repo)?;
        repo.heads()
    })
}
