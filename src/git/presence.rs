//! Finds merged work in a target whose history the user may have rewritten.

use std::collections::HashSet;

use super::{Range, Repo, lines};
use crate::error::Result;
use fleet_model::{CommitId, Merge};

/// How much of a merge's work a target has.
#[derive(Debug, Clone, PartialEq)]
pub enum Presence {
    /// The commit that had the work is still in the target.
    Intact,
    /// The target has the same changes in other commits, as after a rebase.
    Rewritten,
    /// The target has only some of the changes.
    Partial,
    /// The target had the changes, and later commits have taken them out.
    Reverted,
    Absent,
}

impl Presence {
    pub fn is_whole(&self) -> bool {
        matches!(self, Self::Intact | Self::Rewritten)
    }
}

impl Repo {
    /// How much of each merge's work `tip` has. `landed` are the commits of all of fleet's merges
    /// in this repository, oldest first.
    pub fn presence(
        &self,
        merges: &[&Merge],
        tip: &CommitId,
        landed: &[CommitId],
    ) -> Result<Vec<Presence>> {
        if merges.iter().all(|merge| merge.found_in == *tip) {
            return Ok(vec![Presence::Intact; merges.len()]);
        }
        // `^{}` after each is a check that it still exists, since git collects commits that a reset has dropped.
        let asked: String =
            merges.iter().map(|merge| format!("{}^{{}}\n", merge.found_in)).collect();
        let existing: HashSet<_> = self
            .git(&["cat-file", "--batch-check=%(objectname)"])
            .input(asked)
            .commits()?
            .into_iter()
            .collect();
        let found =
            merges.iter().map(|merge| &merge.found_in).filter(|commit| existing.contains(commit));
        let outside: HashSet<_> = self
            .git(&["rev-list", "--stdin", &format!("^{tip}")])
            .input(lines(found, ""))
            .commits()?
            .into_iter()
            .collect();
        let named = self.reverted_by_name(merges, tip)?;
        let judge = |merge: &&Merge| {
            if merge.made_commit && named.contains(&merge.commit) {
                Ok(Presence::Reverted)
            } else if existing.contains(&merge.found_in) && !outside.contains(&merge.found_in) {
                Ok(Presence::Intact)
            } else {
                self.search_for(merge, tip)
            }
        };
        let mut found: Vec<_> = merges.iter().map(judge).collect::<Result<_>>()?;
        let (whole, in_history): (Vec<_>, Vec<_>) = found
            .iter_mut()
            .zip(merges.iter().copied())
            .filter(|(presence, _)| presence.is_whole())
            .unzip();
        for (presence, is_reverted) in
            whole.into_iter().zip(self.are_taken_out(&in_history, tip, landed)?)
        {
            if is_reverted {
                *presence = Presence::Reverted;
            }
        }
        Ok(found)
    }

    /// Looks for the work of a merge whose commit `tip` lacks.
    fn search_for(&self, merge: &Merge, tip: &CommitId) -> Result<Presence> {
        let Some(head) = self.resolve(&merge.head.0)? else { return Ok(Presence::Absent) };
        let parent =
            if merge.made_commit { self.resolve(&format!("{}^", merge.commit))? } else { None };
        let (before, after) =
            parent.as_ref().map_or((&merge.base, &head), |parent| (parent, &merge.commit));
        let was_squashed = parent.is_some() && !self.is_ancestor(&head, &merge.commit)?;
        let own = Range { excluded: before, head: &head };
        // If the target had the commit before the merge, the merge was of work that had been reverted.
        let has_commits = (self.is_ancestor(&head, tip)? && !self.is_ancestor(&head, before)?)
            || (!was_squashed && self.has_each_patch(tip, own)?);
        if (has_commits && self.has_what_was_restored(tip, before, &head, after)?)
            || (self.has_changes(tip, before, after)? && !self.has_leftovers(tip, before, &head)?)
        {
            return Ok(Presence::Rewritten);
        }
        let in_tip: HashSet<_> = self.changes(before, tip)?.into_iter().collect();
        let has_some = self.changes(before, after)?.iter().any(|change| in_tip.contains(change));
        Ok(if has_some { Presence::Partial } else { Presence::Absent })
    }

    /// Whether `tip` has what the merge `after` changed beyond git's own merge of `before` and `head`.
    /// That is undone work which it brought back, and which none of its commits shows.
    fn has_what_was_restored(
        &self,
        tip: &CommitId,
        before: &CommitId,
        head: &CommitId,
        after: &CommitId,
    ) -> Result<bool> {
        let Some(tree) = self.merged_tree(before, head)? else { return Ok(true) };
        let plain = self.commit_tree(&tree, &[], "A plain merge")?;
        // Only the files can tell, since the history has this patch from before it was undone.
        self.has_in_files(tip, &plain, after)
    }

    /// Whether `tip` has a file as one of the commits after `before` left it, though a later one of them
    /// changed it again. The sum of their changes says nothing of a file that they added and then deleted.
    fn has_leftovers(&self, tip: &CommitId, before: &CommitId, head: &CommitId) -> Result<bool> {
        let differs = &self.changed_paths(before, tip)? & &self.changed_paths(head, tip)?;
        Ok(!differs.is_disjoint(&self.paths_behind(tip, head, &[before])?))
    }

    /// Whether `tip` has the changes from `before` to `after`, or had them once as one commit.
    fn has_changes(&self, tip: &CommitId, before: &CommitId, after: &CommitId) -> Result<bool> {
        let as_one = self.with_parents(after, std::slice::from_ref(before))?;
        Ok(self.has_in_files(tip, before, after)?
            || self.has_each_patch(tip, Range { excluded: before, head: &as_one })?)
    }

    /// Whether applying the changes from `before` to `after` would leave the files of `tip` as they are.
    fn has_in_files(&self, tip: &CommitId, before: &CommitId, after: &CommitId) -> Result<bool> {
        let on_before = |commit| self.with_parents(commit, std::slice::from_ref(before));
        self.merge_changes_nothing(&on_before(tip)?, &on_before(after)?)
    }

    /// Whether `tip` has the net change of the commits that only `commit` has.
    pub fn has_sum_of(&self, tip: &CommitId, commit: &CommitId) -> Result<bool> {
        self.merge_base(tip, commit)?.map_or(Ok(false), |fork| self.has_changes(tip, &fork, commit))
    }

    fn has_each_patch(&self, tip: &CommitId, range: Range) -> Result<bool> {
        let marks = self.git(&["cherry", &tip.0, &range.head.0, &range.excluded.0]).text()?;
        Ok(!marks.is_empty() && marks.lines().all(|line| line.starts_with('-')))
    }

    /// The commits of `head` whose patch `tip` has in another commit.
    pub fn rebased_into(&self, tip: &CommitId, head: &CommitId) -> Result<Vec<CommitId>> {
        let marks = self.git(&["cherry", &tip.0, &head.0]).text()?;
        Ok(marks
            .lines()
            .filter_map(|line| line.strip_prefix("- "))
            .map(|id| CommitId(id.into()))
            .collect())
    }

    /// Whether `tip` has every path that the range changes just as it was before, as after `merge -s ours`.
    pub fn has_none_of(&self, tip: &CommitId, range: Range) -> Result<bool> {
        let in_tip: HashSet<_> =
            self.changes(range.excluded, tip)?.into_iter().map(|change| change.path).collect();
        let own = self.changes(range.excluded, range.head)?;
        Ok(!own.is_empty() && !own.iter().any(|change| in_tip.contains(&change.path)))
    }
}
