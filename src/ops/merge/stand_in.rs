//! Git chooses a merge base by history, and a squash, a rebase or a revert makes history mislead it.
//! So fleet merges with a stand-in for the target's tip, whose history tells what its files really have.

use fleet_process::Environment;
use std::collections::HashSet;

use fleet_model::{Branch, CommitId, Task, add_new};

use super::plan::Related;
use crate::error::Result;
use crate::git::{Presence, Range, Repo};

/// What is to be merged, and into what.
pub(super) struct Sides<'a> {
    pub env: &'a Environment,
    pub task: &'a Task,
    pub head: &'a CommitId,
    pub into: &'a Branch,
    pub tip: &'a CommitId,
    /// The commits of all of fleet's merges in the repository, oldest first.
    pub landed: &'a [CommitId],
}

impl Sides<'_> {
    /// It is the tip itself, unless the target's history hides which of the task's commits it has.
    /// `merged_others` is the newest commit of someone else's whose changes the target has.
    pub fn stand_in(
        &self,
        related: &[Related],
        merged_others: Option<CommitId>,
    ) -> Result<CommitId> {
        let Self { task, head, tip, .. } = *self;
        let repo = Repo::new(&task.spec.repo, self.env);
        let undone = self.undone_merges(related)?;
        let reverted = undone
            .iter()
            .map(|index| &related[*index])
            .find(|it| it.presence == Presence::Reverted);
        let start = match reverted.map(|it| &it.merge) {
            Some(merge) if merge.made_commit => repo.resolve(&format!("{}^", merge.commit))?,
            Some(merge) => repo.resolve(&merge.base.0)?,
            None => Some(tip.clone()),
        };
        let start = start.unwrap_or_else(|| task.job_start().base);
        let in_branch: HashSet<_> = match related {
            [] => HashSet::new(),
            _ => repo.commits_in(Range { excluded: &start, head })?.into_iter().collect(),
        };
        let mut parents = vec![start.clone()];
        for (index, Related { task: owner, merge, presence, .. }) in related.iter().enumerate() {
            // The head of a later merge would hide the commits of one that has to land again.
            let hides_undone =
                owner.id == task.id && undone.first().is_some_and(|first| index > *first);
            if !presence.is_whole() || !in_branch.contains(&merge.head) || hides_undone {
                continue;
            }
            // Once the branch has merged that commit of the target in, history is right again.
            if start != *tip || !repo.is_ancestor(&merge.found_in, head)? {
                add_new(&mut parents, [merge.head.clone()]);
            }
        }
        add_new(&mut parents, merged_others);
        let stand_in =
            if parents == [tip.clone()] { tip.clone() } else { repo.with_parents(tip, &parents)? };
        if undone.is_empty() { Ok(stand_in) } else { self.allow_for_what_was_kept(stand_in) }
    }

    /// The places in `related` of the task's own merges that have to land again.
    fn undone_merges(&self, related: &[Related]) -> Result<Vec<usize>> {
        let repo = Repo::new(&self.task.spec.repo, self.env);
        let mut undone = Vec::new();
        for (index, Related { task, merge, presence, .. }) in related.iter().enumerate() {
            let is_reverted = *presence == Presence::Reverted;
            if task.id != self.task.id
                || presence.is_whole()
                || (merge.into != *self.into && !is_reverted)
            {
                continue;
            }
            // A branch that has merged the revert in has settled what it keeps, and history is right again.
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

    /// The user may have kept part of an undone merge. What the task has deleted since still has to go,
    /// and what it has changed since must not conflict with its own earlier version.
    fn allow_for_what_was_kept(&self, mut stand_in: CommitId) -> Result<CommitId> {
        let Self { task, head, tip, .. } = *self;
        let (repo, base) = (Repo::new(&task.spec.repo, self.env), task.job_start().base);
        let behind = repo.paths_behind(tip, head, &[&stand_in, &base])?;
        // This finds the kept lines of files that others have changed too.
        for commit in repo.commits_in(Range { excluded: &stand_in, head })? {
            if commit != *head && repo.merge_changes_nothing(&stand_in, &commit)? {
                stand_in = repo.with_parents(tip, &[stand_in, commit])?;
            }
        }
        Ok(repo.with_paths_of(&stand_in, head, &behind)?.unwrap_or(stand_in))
    }
}
