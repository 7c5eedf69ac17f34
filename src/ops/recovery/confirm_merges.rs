//! Asks git whether merged work is still in its target, and records what has changed. The user can
//! reset, revert or rebase the target at any time without telling fleet.

use std::collections::HashMap;

use fleet_model::{Branch, CommitId, Event, Landing, Merge, MergeStage, Task};

use crate::error::Result;
use crate::git::{Landed, Presence, Repo};
use crate::ledger::Ledger;
use crate::ops::context::Context;

/// Checks each task whose latest merge succeeded against its target, and returns all the tasks,
/// updated. If git cannot be asked, a task stays as the ledger has it.
pub fn confirm_merges(cx: &Context, mut tasks: Vec<Task>) -> Result<Vec<Task>> {
    let mut by_target: HashMap<_, Vec<&mut Task>> = HashMap::new();
    for task in &mut tasks {
        if let Some(into) = local_merge_target(task) {
            by_target.entry((task.spec.repo.git_dir.clone(), into.clone())).or_default().push(task);
        }
    }
    for ((git_dir, into), mut merged) in by_target {
        if !git_dir.exists() {
            continue;
        }
        let repo = Repo::at(git_dir, cx.env());
        if let Err(error) = confirm_in_target(cx, &repo, &into, &mut merged) {
            let name = merged[0].name();
            cx.caller.warn(format!("cannot tell whether {name} is still merged: {error}"));
        }
    }
    Ok(tasks)
}

/// As [`confirm_merges`], for one task.
pub fn confirm_merge(cx: &Context, task: Task) -> Result<Task> {
    Ok(confirm_merges(cx, vec![task])?.remove(0))
}

/// Checks all of one task's merges into `into`. Unlike `confirm_merges`, this also covers a task
/// that has had a follow-up since it was merged.
pub fn confirm_merges_into(cx: &Context, mut task: Task, into: &Branch) -> Result<Task> {
    if task.remote.pr.is_none() && !task.merging.merges.is_empty() {
        confirm_in_target(cx, &Repo::new(&task.spec.repo, cx.env()), into, &mut [&mut task])?;
    }
    Ok(task)
}

/// All of fleet's merges in this repository, oldest first.
pub fn landed_commits(ledger: &Ledger, repo: &Repo) -> Result<Vec<Landed>> {
    let landed = |(.., landing): (_, _, Landing)| {
        Some(Landed { commit: landing.commit()?.clone(), onto: landing.onto })
    };
    Ok(ledger.merges(&repo.git_dir)?.into_iter().filter_map(landed).collect())
}

/// The branch that the task's latest merge went into. `None` if that merge did not succeed, or is
/// not for this module to confirm.
fn local_merge_target(task: &Task) -> Option<&Branch> {
    // A pull request is merged on the remote, and a goal watches its own branch.
    if task.remote.pr.is_some() || task.is_implementer() {
        return None;
    }
    let landing = task.merging.landing.as_ref()?;
    matches!(landing.stage, MergeStage::Merged(_)).then_some(&landing.into)
}

/// Updates tasks that were merged into `into`. If that branch has been deleted or renamed, nothing
/// can be concluded, so nothing is recorded.
fn confirm_in_target(
    cx: &Context,
    repo: &Repo,
    into: &Branch,
    tasks: &mut [&mut Task],
) -> Result<()> {
    let branches =
        tasks.iter().filter(|task| task.retirement().is_none()).map(|task| &task.spec.branch);
    let tips = repo.tips(branches.chain([into]))?;
    let Some(tip) = tips.get(into).cloned() else { return Ok(()) };
    record_presence(cx, repo, into, &tip, tasks)?;
    // A task whose branch has gained commits since its merge is no longer fully merged. This check
    // comes second, so that it covers the tasks whose work has just been found again.
    for task in tasks.iter_mut().filter(|task| task.retirement().is_none() && task.is_merged()) {
        let new_head =
            tips.get(&task.spec.branch).filter(|head| task.landing_at(Some(head)).is_none());
        if let Some(head) = new_head
            && task.merging.landing.as_ref().is_some_and(|landing| landing.into == *into)
            && !repo.is_ancestor(head, &tip)?
        {
            **task = record_branch_moved(&cx.ledger, task)?;
        }
    }
    Ok(())
}

/// Records that the task's branch has moved, unless another process has changed the state of the
/// task's merge since `task` was read.
fn record_branch_moved(ledger: &Ledger, task: &Task) -> Result<Task> {
    ledger.update(task.id, |current| {
        let is_same_merge = current.merging.landing == task.merging.landing;
        Ok(if is_same_merge { vec![Event::BranchMoved] } else { Vec::new() })
    })
}

/// Records each merge whose work has left the target, or has come back.
fn record_presence(
    cx: &Context,
    repo: &Repo,
    into: &Branch,
    tip: &CommitId,
    tasks: &mut [&mut Task],
) -> Result<()> {
    let mut seen = cx.merges_seen.borrow_mut();
    let mut unconfirmed: Vec<(usize, Merge)> = Vec::new();
    for (index, task) in tasks.iter().enumerate() {
        let needs_confirming = |merge: &&Merge| {
            merge.into == *into
                && !merge.is_empty()
                && !merge.is_redone
                && seen.get(&(task.id, merge.commit.clone())) != Some(tip)
        };
        unconfirmed.extend(
            task.merging.merges.iter().filter(needs_confirming).map(|merge| (index, merge.clone())),
        );
    }
    if unconfirmed.is_empty() {
        return Ok(());
    }
    let merges: Vec<_> = unconfirmed.iter().map(|(_, merge)| merge).collect();
    let found = repo.presence(&merges, tip, &landed_commits(&cx.ledger, repo)?)?;
    for ((index, merge), presence) in unconfirmed.into_iter().zip(found) {
        let commit = merge.commit;
        seen.insert((tasks[index].id, commit.clone()), tip.clone());
        tracing::debug!(
            task = %tasks[index].name(),
            "the work of {} is {presence:?} in {into}",
            commit.short()
        );
        let event = match (presence, merge.is_undone) {
            (Presence::Intact, false) => continue,
            (Presence::Intact, true) => Event::MergeFound { commit, tip: merge.found_in },
            (Presence::Rewritten, _) => Event::MergeFound { commit, tip: tip.clone() },
            (_, true) => continue,
            (_, false) => Event::MergeUndone(commit),
        };
        *tasks[index] = cx.ledger.record(tasks[index].id, event)?;
    }
    Ok(())
}
