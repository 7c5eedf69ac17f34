//! Decides whether a target branch still has the work that fleet merged into it.
//!
//! Ancestry alone cannot tell. After a rebase or a squash, the target has the work but not the
//! merge's commit. After a revert, it has the commit but not the work. So [`Repo::presence`] first
//! looks for the commit, then for the same changes in other commits, and last checks that nothing
//! has taken those changes out again (see `reverts.rs`).

use std::collections::HashSet;
use std::slice;

use fleet_model::{CommitId, Merge};

use super::{Range, Repo, lines};
use crate::error::Result;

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
    /// The target has none of the changes, as after a reset.
    Absent,
}

/// A move of a target by one of fleet's merges.
#[derive(Clone)]
pub struct Landed {
    pub commit: CommitId,
    /// See [`fleet_model::Landing::onto`].
    pub onto: Option<CommitId>,
}

impl Presence {
    /// Whether the target has all of the work.
    pub fn is_whole(&self) -> bool {
        matches!(self, Self::Intact | Self::Rewritten)
    }
}

impl Repo {
    /// How much of each merge's work `tip` has, in the order of `merges`. `landed` are all
    /// of fleet's merges in this repository, oldest first.
    pub fn presence(
        &self,
        merges: &[&Merge],
        tip: &CommitId,
        landed: &[Landed],
    ) -> Result<Vec<Presence>> {
        if merges.iter().all(|merge| merge.found_in == *tip) {
            return Ok(vec![Presence::Intact; merges.len()]);
        }
        let in_history = self.commits_still_in(merges, tip)?;
        let reverted = self.reverted_by_name(merges, tip)?;
        let judge = |merge: &&Merge| {
            if self.has_commit_among(merge, &reverted)? {
                Ok(Presence::Reverted)
            } else if in_history.contains(&merge.found_in) {
                Ok(Presence::Intact)
            } else {
                self.search_for(merge, tip)
            }
        };
        let mut presences: Vec<_> = merges.iter().map(judge).collect::<Result<_>>()?;

        // Work that is in the history may have been taken out by a commit that does not say so.
        let whole: Vec<_> =
            (0..merges.len()).filter(|&index| presences[index].is_whole()).collect();
        let whole_merges: Vec<_> = whole.iter().map(|&index| merges[index]).collect();
        let taken_out = self.are_taken_out(&whole_merges, tip, landed)?;
        for (index, is_taken_out) in whole.into_iter().zip(taken_out) {
            if is_taken_out {
                presences[index] = Presence::Reverted;
            }
        }
        Ok(presences)
    }

    /// Whether a commit that fleet made for the merge is one of `commits`.
    fn has_commit_among(&self, merge: &Merge, commits: &HashSet<CommitId>) -> Result<bool> {
        if !merge.made_commit || commits.is_empty() {
            return Ok(false);
        }
        let Some(onto) = &merge.onto else { return Ok(commits.contains(&merge.commit)) };
        let list = ["rev-list", "--ignore-missing", &merge.commit.0, &format!("^{onto}"), "--"];
        Ok(self.git(&list).commits()?.iter().any(|commit| commits.contains(commit)))
    }

    /// Those of the merges' `found_in` commits that are in the history of `tip`.
    fn commits_still_in(&self, merges: &[&Merge], tip: &CommitId) -> Result<HashSet<CommitId>> {
        // Git may have garbage-collected a commit that a reset dropped, and `rev-list` would fail
        // on it. The suffix `^{}` makes `cat-file` check that the commit exists.
        let revisions: String =
            merges.iter().map(|merge| format!("{}^{{}}\n", merge.found_in)).collect();
        let check = self.git(&["cat-file", "--batch-check=%(objectname)"]).input(revisions);
        let answers: HashSet<_> = check.commits()?.into_iter().collect();
        let existing: Vec<_> = merges
            .iter()
            .map(|merge| &merge.found_in)
            .filter(|commit| answers.contains(commit))
            .collect();

        let list = self.git(&["rev-list", "--stdin", &format!("^{tip}")]);
        let outside: HashSet<_> =
            list.input(lines(existing.iter().copied(), "")).commits()?.into_iter().collect();
        Ok(existing.into_iter().filter(|commit| !outside.contains(commit)).cloned().collect())
    }

    /// Looks for the work of a merge whose commit `tip` lacks.
    fn search_for(&self, merge: &Merge, tip: &CommitId) -> Result<Presence> {
        // The copies that a rebase merge made stand for the task's commits.
        let head = if merge.onto.is_some() { &merge.commit } else { &merge.head };
        let Some(head) = self.resolve(&head.0)? else { return Ok(Presence::Absent) };
        let parent = if merge.made_commit { self.resolve(&merge.before())? } else { None };
        // The work is the change from `before` to `after`. That is what fleet's own commit changed,
        // or else, if there is no such commit, what the task changed.
        let (before, after) = match &parent {
            Some(parent) => (parent, &merge.commit),
            None => (&merge.base, &head),
        };
        let was_squashed = parent.is_some() && !self.is_ancestor(&head, &merge.commit)?;
        let own = Range { excluded: before, head: &head };
        // Finding `head` in the history proves nothing if the target had it even before the merge.
        // Such a merge brought back work that had been reverted.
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

    /// Whether `tip` has what the merge commit `after` changed beyond git's own merge of `before`
    /// and `head`. Those extra changes are undone work that the merge restored, and none of the
    /// task's new commits shows them. Also true if git's own merge conflicts, which leaves nothing
    /// to compare.
    fn has_what_was_restored(
        &self,
        tip: &CommitId,
        before: &CommitId,
        head: &CommitId,
        after: &CommitId,
    ) -> Result<bool> {
        let Some(tree) = self.merged_tree(before, head)? else { return Ok(true) };
        let plain = self.commit_tree(&tree, &[], "A plain merge")?;
        // Searching the history would find this patch from before it was undone, so only the files
        // are compared.
        self.has_in_files(tip, &plain, after)
    }

    /// Whether `tip` has an intermediate version of one of the task's files, which a later commit
    /// up to `head` changed again. Comparing the net change would miss this: it says nothing of a
    /// file that the task added and then deleted.
    fn has_leftovers(&self, tip: &CommitId, before: &CommitId, head: &CommitId) -> Result<bool> {
        let unlike_both_ends =
            &self.changed_paths(before, tip)? & &self.changed_paths(head, tip)?;
        Ok(!unlike_both_ends.is_disjoint(&self.paths_behind(tip, head, &[before])?))
    }

    /// Whether `tip` has the changes from `before` to `after`, or had them once as one commit.
    fn has_changes(&self, tip: &CommitId, before: &CommitId, after: &CommitId) -> Result<bool> {
        let squashed = self.with_parents(after, slice::from_ref(before))?;
        Ok(self.has_in_files(tip, before, after)?
            || self.has_each_patch(tip, Range { excluded: before, head: &squashed })?)
    }

    /// Whether applying the changes from `before` to `after` would leave the files of `tip` as they
    /// are.
    fn has_in_files(&self, tip: &CommitId, before: &CommitId, after: &CommitId) -> Result<bool> {
        // Giving both commits the parent `before` makes git use it as the merge base.
        let on_before = |commit| self.with_parents(commit, slice::from_ref(before));
        self.merge_changes_nothing(&on_before(tip)?, &on_before(after)?)
    }

    /// Whether `tip` has the net change of `commit` since their merge base. False if they have no
    /// merge base.
    pub fn has_net_change_of(&self, tip: &CommitId, commit: &CommitId) -> Result<bool> {
        self.merge_base(tip, commit)?.map_or(Ok(false), |fork| self.has_changes(tip, &fork, commit))
    }

    /// Whether `tip` has an equivalent of every commit in `range`, which `git cherry` marks with
    /// `-`. False for an empty range.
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

    /// Whether every path that `range` changes is still in `tip` as it was before the range, as
    /// after `git merge -s ours`. False if the range changes nothing.
    pub fn has_none_of(&self, tip: &CommitId, range: Range) -> Result<bool> {
        let in_tip: HashSet<_> =
            self.changes(range.excluded, tip)?.into_iter().map(|change| change.path).collect();
        let own = self.changes(range.excluded, range.head)?;
        Ok(!own.is_empty() && !own.iter().any(|change| in_tip.contains(&change.path)))
    }
}
