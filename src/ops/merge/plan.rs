//! Works out what a merge would bring, and which checks its result has to pass.

use std::collections::HashSet;

use fleet_model::text::{counted, some_of};
use fleet_model::{Branch, Check, CommitId, Merge, Task, TaskName, add_new};
use fleet_process::Environment;

use super::queue::Attempt;
use super::stand_in::Sides;
use super::target::parent_of;
use crate::error::Result;
use crate::git::{Presence, Range, Repo};
use crate::ops::context::Context;
use crate::ops::recovery;

pub(super) struct MergePlan {
    /// The task's own first.
    pub checks: Vec<Check>,
    /// The tasks whose work is in the result, and which this one did not start from.
    pub beside: Vec<TaskName>,
    /// The commit to merge with in place of the tip. See [`Sides::stand_in`].
    pub stand_in: CommitId,
    /// Whether the target has the task's work already.
    pub is_there: bool,
}

/// A merge in the ledger, of this task or another, that bears on a new one.
pub(super) struct Related {
    pub task: Task,
    pub merge: Merge,
    /// In the new merge's target.
    pub presence: Presence,
    /// Whether it went into the task's own branch, and so comes along.
    is_carried: bool,
    /// Whether the task's branch has that task's commits.
    is_in_branch: bool,
}

impl Attempt<'_> {
    /// The inner error is why the merge is refused.
    pub fn plan(&self, tip: &CommitId) -> Result<std::result::Result<MergePlan, String>> {
        let Self { cx, task, head, into, .. } = *self;
        let repo = Repo::new(&task.spec.repo, cx.env());
        let landed = recovery::landed_commits(&cx.ledger, &repo)?;
        let sides = Sides { env: cx.env(), task, head, into, tip, landed: &landed };
        let related = related_merges(cx, &sides)?;
        let others = others_commits(cx.env(), task, head, into, tip, &related, self.squash)?;
        if !others.unmerged.is_empty() {
            let listed = some_of(&repo.headlines(&others.unmerged)?);
            let brings = format!(
                "{} that {into} lacks and that the task did not make: {listed}",
                counted(others.unmerged.len(), "commit")
            );
            if !self.accepts_others {
                return Ok(Err(format!(
                    "it would bring {brings}. If that is wanted: fleet merge {} --into {into}",
                    task.name()
                )));
            }
            cx.caller.warn(format!("{}: it brings {brings}", task.name()));
        }
        if let Some(refusal) = why_submodules_would_break(cx, task, head, tip)? {
            return Ok(Err(refusal));
        }
        let stand_in = sides.stand_in(&related, others.merged)?;
        let is_there =
            repo.is_ancestor(head, &stand_in)? && repo.have_same_files(tip, &stand_in)?;
        let own = Range { excluded: &task.job_start().base, head };
        if is_there && repo.has_none_of(tip, own)? {
            return Ok(Err(format!(
                "{into} has its commits but none of its changes, so git would merge nothing"
            )));
        }
        for it in
            related.iter().filter(|it| it.task.id != task.id && it.presence == Presence::Reverted)
        {
            if !it.is_in_branch && repo.is_ancestor(&it.merge.head, head).unwrap_or(false) {
                let (name, other) = (task.name(), it.task.name());
                cx.caller.warn(format!("{name}: it is built on {other}, whose work {into} no longer has; it is merged without that work"));
            }
        }
        let (mut checks, mut beside) = (task.spec.checks(), Vec::new());
        let applies = |it: &&Related| {
            it.task.id != task.id
                && (it.is_carried || !matches!(it.presence, Presence::Absent | Presence::Reverted))
        };
        for Related { task, merge, .. } in
            related.iter().filter(applies).filter(|it| !it.merge.is_empty())
        {
            add_new(&mut checks, merge.checks.iter().cloned());
            add_new(&mut beside, [task.name().clone()]);
        }
        // Work of the tasks that it is built on comes along, so it is held to their checks too.
        let mut ancestor =
            if others.unmerged.is_empty() { None } else { parent_of(&cx.ledger, task)? };
        while let Some(parent) = ancestor.filter(|parent| !parent.is_merged()) {
            add_new(&mut checks, parent.spec.checks());
            ancestor = parent_of(&cx.ledger, &parent)?;
        }
        Ok(Ok(MergePlan { checks, beside, stand_in, is_there }))
    }
}

/// The merges that a task has never been tested with, and those of commits that its branch has.
fn related_merges(cx: &Context, sides: &Sides) -> Result<Vec<Related>> {
    let Sides { task, head, into, tip, landed, .. } = *sides;
    let (repo, start) = (Repo::new(&task.spec.repo, cx.env()), task.job_start());
    let all = cx.ledger.merges(&repo.git_dir)?;
    if all.is_empty() {
        return Ok(Vec::new());
    }
    let set =
        |excluded, head| repo.commits_in(Range { excluded, head }).map(HashSet::<_>::from_iter);
    let (only_in_target, only_in_branch) = (set(&start.base, tip)?, set(tip, head)?);
    let mut related: Vec<Related> = Vec::new();
    for (at, id, landing) in all {
        let Some(commit) = landing.commit() else { continue };
        let (is_carried, is_in_branch) =
            (only_in_branch.contains(commit), only_in_branch.contains(&landing.head));
        // The ledger's order still holds after the user has rewritten the target, or the worker has merged it in.
        let is_newer = at > start.at && start.at != Default::default();
        if !(is_newer || is_carried || is_in_branch || only_in_target.contains(commit)) {
            continue;
        }
        let Ok(other) = cx.ledger.task(id) else { continue };
        let Some(merge) =
            other.merging.merges.iter().find(|merge| merge.commit == *commit).cloned()
        else {
            continue;
        };
        if merge.into == *into || is_carried || is_in_branch || only_in_target.contains(commit) {
            related.push(Related {
                task: other,
                merge,
                presence: Presence::Absent,
                is_carried,
                is_in_branch,
            });
        }
    }
    let found =
        repo.presence(&related.iter().map(|it| &it.merge).collect::<Vec<_>>(), tip, landed)?;
    related.iter_mut().zip(found).for_each(|(it, presence)| it.presence = presence);
    // One that was undone no longer matters while all of that task's later merges stand.
    let owners = |is_whole: bool| -> HashSet<_> {
        let current = related.iter().filter(|it| !it.merge.is_redone && it.merge.into == *into);
        current.filter(|it| it.presence.is_whole() == is_whole).map(|it| it.task.id).collect()
    };
    let status = &owners(true) - &owners(false);
    related.retain(|it| !it.merge.is_redone || !status.contains(&it.task.id));
    Ok(related)
}

/// A commit to merge into the task's branch in place of the target's tip. See [`Sides::stand_in`].
pub fn stand_in_for_target(
    cx: &Context,
    task: &Task,
    head: &CommitId,
    into: &Branch,
    tip: &CommitId,
) -> Result<CommitId> {
    let landed = recovery::landed_commits(&cx.ledger, &Repo::new(&task.spec.repo, cx.env()))?;
    let sides = Sides { env: cx.env(), task, head, into, tip, landed: &landed };
    let related = related_merges(cx, &sides)?;
    let others = others_commits(cx.env(), task, head, into, tip, &related, true)?;
    sides.stand_in(&related, others.merged)
}

pub fn why_submodules_would_break(
    cx: &Context,
    task: &Task,
    head: &CommitId,
    tip: &CommitId,
) -> Result<Option<String>> {
    let range = Range { excluded: tip, head };
    let unpublished = Repo::new(&task.spec.repo, cx.env()).unpublished_submodules(
        range,
        &task.spec.worktree,
        cx.users_checkout()?,
    )?;
    Ok(unpublished.first().map(|(path, commit)| {
            let folder = task.spec.worktree.join(path);
            format!(
                "it points the submodule {} at {}, which cannot be fetched from its remote, so `git submodule update` would fail; push that commit from {} first",
                path.display(), commit.short(), folder.display()
            )
        }))
}

/// The commits on a task's branch that the target lacks and the task did not make.
#[derive(Default)]
struct Others {
    /// The target does not have their changes.
    unmerged: Vec<CommitId>,
    /// The newest of them, if the target has all their changes in other commits.
    merged: Option<CommitId>,
}

fn others_commits(
    env: &Environment,
    task: &Task,
    head: &CommitId,
    into: &Branch,
    tip: &CommitId,
    related: &[Related],
    squash: bool,
) -> Result<Others> {
    let (repo, start) = (Repo::new(&task.spec.repo, env), task.job_start());
    let range = Range { excluded: tip, head };
    // An advisor's branch is made of its implementers' commits.
    let mut commits = match &task.goal {
        Some(goal) => repo.commits_in(Range { excluded: tip, head: &goal.terms.base })?,
        None => repo.others_commits(&task.spec, &[&start.base, &task.spec.base], into, range)?,
    };
    for it in related
        .iter()
        .filter(|it| it.is_carried && it.merge.into == task.spec.branch && !commits.is_empty())
        .collect::<Vec<_>>()
    {
        // The user has merged these into the task's branch, which makes them part of its work.
        let adopted =
            repo.commits_in(Range { excluded: &it.merge.base, head: &it.merge.commit })?;
        commits.retain(|commit| !adopted.contains(commit));
    }
    let Some(newest) = commits.last().cloned() else { return Ok(Others::default()) };
    let mut merged = repo.rebased_into(tip, head)?;
    // Later merges come last, so the last word on a commit is the newest.
    for it in related.iter().filter(|it| it.is_in_branch && it.task.id != task.id) {
        let theirs = repo.commits_in(Range { excluded: &it.merge.base, head: &it.merge.head })?;
        if it.presence.is_whole() {
            merged.extend(theirs);
        } else if it.presence == Presence::Reverted {
            merged.retain(|commit| !theirs.contains(commit));
        }
    }
    commits.retain(|commit| !merged.contains(commit));
    // A squash brings no history, so it is enough that the target has the sum of their changes.
    if squash && !commits.is_empty() && repo.has_sum_of(tip, &newest)? {
        commits.clear();
    }
    Ok(Others { merged: commits.is_empty().then_some(newest), unmerged: commits })
}
