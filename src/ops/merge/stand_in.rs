//! Corrects the merge base when the target's history does not match the target's files.
//!
//! Git chooses a merge base from history alone. That goes wrong in two ways:
//!
//! - After a squash or a rebase, the target has a commit's changes but not the commit. Git applies
//!   the changes a second time, and they conflict with later edits.
//! - After a revert, the target has the commit but not its changes. Git takes the work for merged,
//!   and leaves it out.
//!
//! So fleet merges with a *stand-in*: a temporary commit that has the files of the target's tip,
//! and parents that say truthfully which work those files contain. Suppose that the task's commit
//! `A` was squashed into the target as `S`, and that the task has since added `B`:
//!
//! ```text
//! base --- S ------ stand-in    (has the files of S)
//!     \            /
//!      A ---------+--- B
//! ```
//!
//! Merging `B` with `S` would start from `base`, and apply `A` again. Merging it with the stand-in
//! starts from `A`, and applies only `B`. No branch ever has the stand-in: the result is committed
//! with the real tip as its parent.

use std::collections::HashSet;

use fleet_model::{Branch, CommitId, Task, add_new};
use fleet_process::Environment;

use super::related::RelatedMerge;
use crate::error::Result;
use crate::git::{Landed, Presence, Range, Repo};

/// The two sides of a merge: `task` at the commit `head`, and the branch `into` at the
/// commit `tip`.
pub(super) struct Sides<'a> {
    pub env: &'a Environment,
    pub task: &'a Task,
    pub head: &'a CommitId,
    pub into: &'a Branch,
    pub tip: &'a CommitId,
    /// All of fleet's merges in the repository, oldest first.
    pub landed: &'a [Landed],
}

impl Sides<'_> {
    /// Returns the commit to merge with in place of the tip. That is the tip itself, unless the
    /// target's history hides which of the branch's commits the target has.
    ///
    /// `merged_others` is the newest commit on the branch that is someone else's, if the target has
    /// the changes of all such commits.
    pub fn stand_in(
        &self,
        related: &[RelatedMerge],
        merged_others: Option<CommitId>,
    ) -> Result<CommitId> {
        let Self { task, head, tip, .. } = *self;
        let repo = Repo::new(&task.spec.repo, self.env);
        let undone = self.undone_merges(related)?;
        let start = self.first_parent(related, &undone)?;
        let in_branch: HashSet<_> = match related {
            [] => HashSet::new(),
            _ => repo.commits_in(Range { excluded: &start, head })?.into_iter().collect(),
        };

        // Each further parent is a commit of the branch whose work the target has.
        let mut parents = vec![start.clone()];
        for (index, RelatedMerge { task: owner, merge, presence, .. }) in related.iter().enumerate()
        {
            // The head of one of the task's later merges descends from the commits of the undone
            // merge. As a parent, it would make git take those commits for merged too.
            let hides_undone =
                owner.id == task.id && undone.first().is_some_and(|first| index > *first);
            if !presence.is_whole() || !in_branch.contains(&merge.head) || hides_undone {
                continue;
            }
            // No parent is needed if the branch has merged in the target's commit with this work,
            // because git then finds the right base. That holds only if no history was cut off.
            if start != *tip || !repo.is_ancestor(&merge.found_in, head)? {
                add_new(&mut parents, [merge.head.clone()]);
            }
        }
        add_new(&mut parents, merged_others);
        let stand_in =
            if parents == [tip.clone()] { tip.clone() } else { repo.with_parents(tip, &parents)? };
        if undone.is_empty() { Ok(stand_in) } else { self.allow_for_what_was_kept(stand_in) }
    }

    /// Returns the stand-in's first parent, which is normally the tip. If a merge of the task was
    /// reverted, it is the commit before the oldest such merge. That cuts the reverted commits out
    /// of the stand-in's history, so that git applies them again.
    fn first_parent(&self, related: &[RelatedMerge], undone: &[usize]) -> Result<CommitId> {
        let repo = Repo::new(&self.task.spec.repo, self.env);
        let reverted = undone
            .iter()
            .map(|index| &related[*index])
            .find(|earlier| earlier.presence == Presence::Reverted);
        let parent = match reverted.map(|earlier| &earlier.merge) {
            Some(merge) if merge.made_commit => repo.resolve(&merge.before())?,
            Some(merge) => repo.resolve(&merge.base.0)?,
            None => Some(self.tip.clone()),
        };
        // Git may have collected the commit since.
        Ok(parent.unwrap_or_else(|| self.task.job_start().base))
    }

    /// Returns the indexes in `related` of the task's own merges whose work has to be merged again,
    /// because the target has lost some or all of it.
    fn undone_merges(&self, related: &[RelatedMerge]) -> Result<Vec<usize>> {
        let repo = Repo::new(&self.task.spec.repo, self.env);
        let mut undone = Vec::new();
        for (index, RelatedMerge { task, merge, presence, .. }) in related.iter().enumerate() {
            let is_reverted = *presence == Presence::Reverted;
            if task.id != self.task.id
                || presence.is_whole()
                || (merge.into != *self.into && !is_reverted)
            {
                continue;
            }
            // If the branch has merged the revert in, its own files say what it keeps, and git
            // finds the right base without help.
            if is_reverted
                && let Some(shared) = repo.merge_base(self.tip, self.head)?
                && repo.presence(&[merge], &shared, self.landed)? == [Presence::Reverted]
            {
                continue;
            }
            undone.push(index);
        }
        Ok(undone)
    }

    /// Adjusts the stand-in for a target that has kept part of an undone merge. A file that the
    /// task has deleted since must still be deleted, and a file that the task has changed since
    /// must not conflict with the task's own earlier version.
    fn allow_for_what_was_kept(&self, mut stand_in: CommitId) -> Result<CommitId> {
        let Self { task, head, tip, .. } = *self;
        let repo = Repo::new(&task.spec.repo, self.env);
        let base = task.job_start().base;
        // The target has these files in a version that the task has since replaced, so the task's
        // newest version is the right one. The last step writes that version into the stand-in.
        let behind = repo.paths_behind(tip, head, &[&stand_in, &base])?;
        // Comparing whole files misses the kept lines of a file that others have changed too.
        // So each earlier commit of the task whose changes the target has becomes a parent.
        for commit in repo.commits_in(Range { excluded: &stand_in, head })? {
            if commit != *head && repo.merge_changes_nothing(&stand_in, &commit)? {
                stand_in = repo.with_parents(tip, &[stand_in, commit])?;
            }
        }
        Ok(repo.with_paths_of(&stand_in, head, &behind)?.unwrap_or(stand_in))
    }
}
