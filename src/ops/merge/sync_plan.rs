//! Works out how to bring a task's branch up to date with its target. Planning moves no branch.
//!
//! After a sync, the branch is the target's tip plus the task's own work, and nothing else. So the
//! commits of a base that has been squashed, rebased or dropped have to leave the branch, and only a
//! rebase can do that.

use fleet_model::text::{counted, some_of};
use fleet_model::{Branch, CommitId, Task, add_new};

use super::plan::{Compare, commits_to_bring, others_commits};
use super::related::related_merges;
use super::stand_in::Sides;
use super::target::parent_of;
use crate::error::Result;
use crate::git::Repo;
use crate::ops::context::Context;
use crate::ops::recovery;

/// The local or remote branch that a task is synced with.
pub struct SyncTarget {
    pub branch: Branch,
    /// `None` for a local branch.
    pub remote: Option<String>,
    pub tip: CommitId,
}

impl SyncTarget {
    /// The name that git would show, such as `main` or `origin/main`.
    pub fn name(&self) -> String {
        match &self.remote {
            Some(remote) => format!("{remote}/{}", self.branch),
            None => self.branch.to_string(),
        }
    }

    fn reference(&self) -> String {
        self.remote.as_ref().map_or(self.branch.reference(), |it| self.branch.tracking_ref(it))
    }
}

/// How to make one sync.
pub struct SyncPlan {
    /// The commit to merge with in place of the target's tip. See [`Sides::stand_in`].
    pub stand_in: CommitId,
    /// The task's commits whose work the target lacks, without merges and oldest first.
    pub own: Vec<CommitId>,
    /// Whether the branch has commits that the target has replaced or dropped.
    pub needs_rebase: bool,
    /// Those of them whose changes the target lacks.
    pub dropped: Vec<CommitId>,
}

/// Plans the sync of the task's commit `head`. The inner `Err` is the reason why it is refused.
pub fn plan_sync(
    cx: &Context,
    task: &Task,
    head: &CommitId,
    target: &SyncTarget,
) -> Result<std::result::Result<SyncPlan, String>> {
    let repo = Repo::new(&task.spec.repo, cx.env());
    let (into, tip, base) = (&target.branch, &target.tip, &task.spec.base);
    let landed = recovery::landed_commits(&cx.ledger, &repo)?;
    let sides = Sides { env: cx.env(), task, head, into, tip, landed: &landed };
    let related = related_merges(&cx.ledger, &sides)?;
    let others = others_commits(&sides, &related, Compare::NetChange)?;

    if !others.unmerged.is_empty() {
        let never_in_target = repo.plain_commits(head, &former_tips(cx, task, target)?)?;
        let made_here = repo.made_in(task)?;
        let mut foreign = others.unmerged.clone();
        foreign.retain(|commit| never_in_target.contains(commit) || made_here.contains(commit));
        if !foreign.is_empty() {
            return Ok(Err(format!(
                "it is built on {} that {} lacks, and a sync would make that its own work: {}",
                counted(foreign.len(), "commit"),
                target.name(),
                some_of(&repo.headlines(&foreign)?)
            )));
        }
    }

    // As parents of the stand-in, the replaced commits become the merge base. So the merge takes
    // their changes as the target has them now, and adds only the task's own.
    let mut replaced = others.unmerged.clone();
    if repo.is_ancestor(base, head)? && !repo.is_ancestor(base, tip)? {
        add_new(&mut replaced, [base.clone()]);
    }
    let needs_rebase = !replaced.is_empty() || others.newest_merged.is_some();
    let mut stand_in = sides.stand_in(&related, others.newest_merged)?;
    if !replaced.is_empty() {
        add_new(&mut replaced, [stand_in.clone()]);
        stand_in = repo.with_parents(&stand_in, &replaced)?;
    }
    let own = commits_to_bring(&repo, task, [head, tip, &stand_in])?;
    Ok(Ok(SyncPlan { stand_in, own, needs_rebase, dropped: others.unmerged }))
}

/// Returns commits that the target has been at. The task's parent counts as part of the target if
/// the target is the parent's branch, or has all of the parent's work.
fn former_tips(cx: &Context, task: &Task, target: &SyncTarget) -> Result<Vec<CommitId>> {
    let repo = Repo::new(&task.spec.repo, cx.env());
    let mut tips = repo.earlier_tips(&target.reference())?;
    let Some(parent) = parent_of(&cx.ledger, task)? else { return Ok(tips) };
    let has_parents_work = match parent.merging.merges.last().filter(|_| parent.is_merged()) {
        Some(merge) => repo.is_ancestor(&merge.found_in, &target.tip).unwrap_or(false),
        None => false,
    };
    if has_parents_work || (parent.spec.branch == target.branch && target.remote.is_none()) {
        tips.extend(repo.earlier_tips(&parent.spec.branch.reference())?);
        tips.extend(parent.merging.rewrites.replaced);
    }
    Ok(tips)
}
