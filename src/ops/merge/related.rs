//! Finds the earlier merges that matter to a new merge.
//!
//! The ledger records every merge that fleet has made. The user may have rebased, reset or reverted
//! any of them since, so git is asked how much of each merge's work the target still has.

use std::collections::HashSet;

use fleet_model::{Branch, Cursor, Merge, Task};

use super::stand_in::Sides;
use crate::error::Result;
use crate::git::{Presence, Range, Repo};
use crate::ledger::Ledger;

/// An earlier merge, of the same task or of another, that matters to the new merge.
pub(super) struct RelatedMerge {
    /// The task that the earlier merge merged.
    pub task: Task,
    pub merge: Merge,
    /// How much of the earlier merge's work the new merge's target has now.
    pub presence: Presence,
    /// Whether the earlier merge's result, `merge.commit`, is on the branch that is being merged
    /// and not in the target. The new merge then carries that result into the target.
    pub is_carried: bool,
    /// Whether the earlier merge's input, `merge.head`, is on the branch that is being merged and
    /// not in the target. That is so for a task that was built on a task that was then squashed.
    pub is_in_branch: bool,
}

/// Returns, oldest first, the merges that the task has never been tested with, and the merges of
/// commits that are on the task's branch.
pub(super) fn related_merges(ledger: &Ledger, sides: &Sides) -> Result<Vec<RelatedMerge>> {
    let Sides { env, task, head, into, tip, landed } = *sides;
    let repo = Repo::new(&task.spec.repo, env);
    let start = task.job_start();
    let recorded = ledger.merges(&repo.git_dir)?;
    if recorded.is_empty() {
        return Ok(Vec::new());
    }
    let commits_in =
        |excluded, head| repo.commits_in(Range { excluded, head }).map(HashSet::<_>::from_iter);
    let new_in_target = commits_in(&start.base, tip)?;
    let only_in_branch = commits_in(tip, head)?;

    let mut related: Vec<RelatedMerge> = Vec::new();
    for (recorded_at, task_id, landing) in recorded {
        let Some(commit) = landing.commit() else { continue };
        // A sync's rebase keeps the work that was merged into the branch, though not its commits.
        let is_rebased =
            landing.into == task.spec.branch && task.merging.rewrites.replaced.contains(commit);
        let is_carried = only_in_branch.contains(commit) || is_rebased;
        let is_in_branch = only_in_branch.contains(&landing.head);
        let is_in_history = is_carried || is_in_branch || new_in_target.contains(commit);
        // History can miss a merge once the user has rewritten the target, or the worker has merged
        // the target in. The ledger's order still holds then. A default cursor means that the
        // ledger does not know when the task began.
        let is_newer = recorded_at > start.at && start.at != Cursor::default();
        if !(is_newer || is_in_history) {
            continue;
        }
        let Ok(owner) = ledger.task(task_id) else { continue };
        let merge = owner.merging.merges.iter().find(|merge| merge.commit == *commit).cloned();
        let Some(merge) = merge else { continue };
        if merge.into == *into || is_in_history {
            // The real presence is filled in below, for all the merges at once.
            let presence = Presence::Absent;
            related.push(RelatedMerge { task: owner, merge, presence, is_carried, is_in_branch });
        }
    }

    let merges: Vec<_> = related.iter().map(|earlier| &earlier.merge).collect();
    let presences = repo.presence(&merges, tip, landed)?;
    for (earlier, presence) in related.iter_mut().zip(presences) {
        earlier.presence = presence;
    }
    drop_superseded(&mut related, into);
    Ok(related)
}

/// Drops each merge that was undone and then made again, provided that the target has all the work
/// of that task's other merges. If some of that work is missing, the undone merge matters again.
fn drop_superseded(related: &mut Vec<RelatedMerge>, into: &Branch) {
    let (mut with_whole_merge, mut with_missing_work) = (HashSet::new(), HashSet::new());
    for RelatedMerge { task, merge, presence, .. } in related.iter() {
        if merge.is_redone || merge.into != *into {
            continue;
        }
        if presence.is_whole() {
            with_whole_merge.insert(task.id);
        } else {
            with_missing_work.insert(task.id);
        }
    }
    let fully_merged = &with_whole_merge - &with_missing_work;
    related.retain(|earlier| !earlier.merge.is_redone || !fully_merged.contains(&earlier.task.id));
}
