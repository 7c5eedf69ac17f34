//! Builds stand-in commits, which fleet merges with in place of a target's real tip.
//!
//! Git chooses a merge base by history. After a squash, a rebase or a revert, the target's history
//! no longer shows which of a task's changes its files have. A stand-in starts with the target's
//! files, and has parents that do show it. Where the target only has an outdated version of the
//! task's own file, the stand-in then gets the task's newest version, so that the two cannot
//! conflict. No branch ever points at a stand-in.
//!
//! `ops/merge/stand_in.rs` chooses the parents, and has a diagram. `presence.rs` uses the same
//! commits for a trial merge, to find out whether a target has some work.

use std::collections::HashSet;
use std::path::PathBuf;

use fleet_model::CommitId;

use super::Repo;
use crate::error::Result;

const MESSAGE: &str = "A stand-in for a merge";

impl Repo {
    /// Creates a commit with the files of `commit` and the given parents. In a merge with the new
    /// commit, git chooses the merge base by those parents.
    pub fn with_parents(&self, commit: &CommitId, parents: &[CommitId]) -> Result<CommitId> {
        self.commit_tree(&format!("{commit}^{{tree}}"), parents, MESSAGE)
    }

    /// The paths that `to` has and `from` lacks.
    pub fn added_paths(&self, from: &CommitId, to: &CommitId) -> Result<Vec<PathBuf>> {
        let added = self.changes(from, to)?.into_iter().filter(|change| change.is_added);
        Ok(added.map(|change| change.path).collect())
    }

    /// The paths for which `tip` has an outdated version of the task's own file: exactly what the
    /// task had before one of its commits changed the file. For these paths the task's newest
    /// version is the right result of a merge.
    ///
    /// `tip` is the target's commit and `head` is the task's. The task's commits are the
    /// first-parent history of `head`, without the history of `excluded`, such as the task's base.
    pub fn paths_behind(
        &self,
        tip: &CommitId,
        head: &CommitId,
        excluded: &[&CommitId],
    ) -> Result<HashSet<PathBuf>> {
        let first_parents = |of: &CommitId| {
            let list = self.git(&["rev-list", "--first-parent", "--reverse", "--parents", &of.0]);
            list.args(excluded.iter().map(|commit| format!("^{commit}"))).text()
        };
        let target_history = first_parents(tip)?;
        let in_target: HashSet<_> = target_history.lines().collect();
        let mut behind = HashSet::new();
        // Each line is a commit and then its parents. The oldest commit comes first.
        for line in first_parents(head)?.lines() {
            let commits: Vec<_> = line.split(' ').map(|id| CommitId(id.into())).collect();
            let [commit, parent, merged_in @ ..] = &commits[..] else { continue };
            let changed = self.changed_paths(parent, commit)?;
            if merged_in.is_empty() && !in_target.contains(line) {
                // The task changed these paths here, and `tip` still has the parent's version.
                behind.extend(&changed - &self.changed_paths(parent, tip)?);
            } else {
                // This is a merge, or a commit of the target's. From here on the task's versions of
                // these paths hold other people's changes, which the target may have dropped.
                behind = &behind - &changed;
            }
        }
        Ok(behind)
    }

    /// Creates a child of `commit` in which `paths` are as `source` has them. `None` if they are so
    /// already, or if other paths would change too, as when a file replaces a folder.
    pub fn with_paths_of(
        &self,
        commit: &CommitId,
        source: &CommitId,
        paths: &HashSet<PathBuf>,
    ) -> Result<Option<CommitId>> {
        let mut changes = self.changes(commit, source)?;
        changes.retain(|change| paths.contains(&change.path));
        if changes.is_empty() {
            return Ok(None);
        }
        let entries = changes.iter().map(|change| (change.path.as_path(), change.new_entry()));
        let child = self.with_entries(commit, entries, MESSAGE)?;
        Ok(self.changed_paths(commit, &child)?.is_subset(paths).then_some(child))
    }

    /// Whether two commits have identical files, whatever their histories.
    pub fn have_same_files(&self, one: &CommitId, other: &CommitId) -> Result<bool> {
        Ok(one == other || self.changes(one, other)?.is_empty())
    }

    /// The paths that differ between two commits.
    pub(super) fn changed_paths(&self, from: &CommitId, to: &CommitId) -> Result<HashSet<PathBuf>> {
        Ok(self.changes(from, to)?.into_iter().map(|change| change.path).collect())
    }
}
