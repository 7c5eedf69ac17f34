//! Asks git whether merged work is still in its target, and records what has changed.

use std::collections::HashMap;

use fleet_model::{Branch, CommitId, Event, Merge, MergeStage, Task};

use crate::error::Result;
use crate::git::{Presence, Repo};
use crate::ledger::Ledger;
use crate::ops::context::Context;

/// For tasks that show as merged, or did. Where git cannot be asked, the ledger's word stands.
pub fn confirm_merges(cx: &Context, mut tasks: Vec<Task>) -> Result<Vec<Task>> {
    let mut by_target: HashMap<_, Vec<&mut Task>> = HashMap::new();
    for task in &mut tasks {
        // A pull request is merged on the remote, and a goal watches its own branch.
        let is_local = task.remote.pr.is_none() && !task.is_implementer();
        if let Some(landing) = task
            .merging
            .landing
            .as_ref()
            .filter(|it| is_local && matches!(it.stage, MergeStage::Merged(_)))
        {
            by_target
                .entry((task.spec.repo.git_dir.clone(), landing.into.clone()))
                .or_default()
                .push(task);
        }
    }
    for ((git_dir, into), mut tasks) in
        by_target.into_iter().filter(|((git_dir, _), _)| git_dir.exists())
    {
        if let Err(error) = confirm_in_target(cx, &Repo::at(git_dir, cx.env()), &into, &mut tasks) {
            cx.caller
                .warn(format!("cannot tell whether {} is still merged: {error}", tasks[0].name()));
        }
    }
    Ok(tasks)
}

/// Also for merges from before the task's latest follow-up.
pub fn confirm_merges_into(cx: &Context, mut task: Task, into: &Branch) -> Result<Task> {
    if task.remote.pr.is_none() && !task.merging.merges.is_empty() {
        confirm_in_target(cx, &Repo::new(&task.spec.repo, cx.env()), into, &mut [&mut task])?;
    }
    Ok(task)
}

/// The commits of all of fleet's merges in this repository, oldest first.
pub fn landed_commits(ledger: &Ledger, repo: &Repo) -> Result<Vec<CommitId>> {
    let merges = ledger.merges(&repo.git_dir)?;
    Ok(merges.iter().filter_map(|(.., landing)| landing.commit().cloned()).collect())
}

/// A target that has been deleted or renamed says nothing either way.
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
    look_for_work(cx, repo, into, &tip, tasks)?;
    // This comes second, since work that was found again may have been added to meanwhile.
    for task in tasks.iter_mut().filter(|task| task.retirement().is_none() && task.is_merged()) {
        let new_head =
            tips.get(&task.spec.branch).filter(|head| task.landing_at(Some(head)).is_none());
        if let Some(head) = new_head
            && task.merging.landing.as_ref().is_some_and(|it| it.into == *into)
            && !repo.is_ancestor(head, &tip)?
        {
            let events = |now: &Task| {
                Ok(Vec::from_iter(
                    (now.merging.landing == task.merging.landing).then_some(Event::BranchMoved),
                ))
            };
            **task = cx.ledger.update(task.id, events)?;
        }
    }
    Ok(())
}

/// Records each merge whose work has left the target, or has come back.
fn look_for_work(
    cx: &Context,
    repo: &Repo,
    into: &Branch,
    tip: &CommitId,
    tasks: &mut [&mut Task],
) -> Result<()> {
    let mut seen = cx.merges_seen.borrow_mut();
    let mut due: Vec<(usize, Merge)> = Vec::new();
    for (index, task) in tasks.iter().enumerate() {
        let is_due = |merge: &&Merge| {
            merge.into == *into
                && !merge.is_empty()
                && !merge.is_redone
                && seen.get(&(task.id, merge.commit.clone())) != Some(tip)
        };
        due.extend(task.merging.merges.iter().filter(is_due).map(|merge| (index, merge.clone())));
    }
    if due.is_empty() {
        return Ok(());
    }
    let merges: Vec<_> = due.iter().map(|(_, merge)| merge).collect();
    let found = repo.presence(&merges, tip, &landed_commits(&cx.ledger, repo)?)?;
    for ((index, merge), presence) in due.into_iter().zip(found) {
        let commit = merge.commit;
        seen.insert((tasks[index].id, commit.clone()), tip.clone());
        tracing::debug!(task = %tasks[index].name(), "the work of {} is {presence:?} in {into}", commit.short());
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
