//! Keeps a task from landing another task's doubted commits along with its own.

use fleet_model::{Branch, CommitId, Task};

use crate::error::Result;
use crate::git::Repo;
use crate::ledger::Retired;
use crate::ops::context::{Context, views_of};

/// Returns a refusal if `head` has commits of a strict task that could not land by itself. `tip` is the
/// commit of the branch that would get them, if there is one.
///
/// A retired task counts only if `task` was spawned from its branch, since a ledger has too many to ask
/// git about them all.
pub fn why_carries_held_work(
    cx: &Context,
    task: &Task,
    head: &CommitId,
    tip: Option<&CommitId>,
) -> Result<Option<String>> {
    let repo = Repo::new(&task.spec.repo, cx.env());
    let mut others = cx.ledger.tasks(Some(&repo.git_dir), Retired::Exclude)?;
    if let Some(origin) = task.origin_ref().and_then(Branch::of) {
        others.extend(cx.ledger.owner_of(&repo.git_dir, &origin, task.id)?);
    }
    others.retain(|other| {
        other.id != task.id
            && other.spec.acceptance.is_strict
            && !other.is_merged()
            && !other.belongs_to_goal()
    });
    for view in views_of(cx, others)? {
        let other = &view.task;
        let unproven = view.why_unproven().filter(|_| other.retirement().is_none());
        let (Some(why), Some(theirs)) = (view.why_held().or(unproven), &view.head) else {
            continue;
        };
        let Some(shared) = repo.merge_base(theirs, head)? else { continue };
        let is_theirs = !repo.is_ancestor(&shared, &repo.start_of_unmerged_work(other, theirs)?)?
            && !repo.made_in(task)?.contains(&shared);
        if is_theirs && !tip.map_or(Ok(false), |tip| repo.is_ancestor(&shared, tip))? {
            return Ok(Some(format!("it would bring the work of {}, and {why}", other.name())));
        }
    }
    Ok(None)
}
