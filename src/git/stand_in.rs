//! Makes commits that no branch will have, to be merged in place of a target's tip.

use std::collections::HashSet;
use std::path::PathBuf;

use super::Repo;
use crate::error::{IoContext, Result};
use fleet_model::CommitId;

const MESSAGE: &str = "A stand-in for a merge";

impl Repo {
    /// A commit with the files of `commit` and other parents. Merging with it makes git choose its
    /// merge base by those parents.
    pub fn with_parents(&self, commit: &CommitId, parents: &[CommitId]) -> Result<CommitId> {
        self.commit_tree(&format!("{commit}^{{tree}}"), parents, MESSAGE)
    }

    /// The paths that `tip` has exactly as they were before a commit of the task's changed them, so
    /// that the task's newest version is the right one. The task's commits are those of `head` that
    /// `excluded` lack.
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
        let (in_target, mut behind) = (first_parents(tip)?, HashSet::new());
        for line in first_parents(head)?.lines() {
            let commits: Vec<_> = line.split(' ').map(|id| CommitId(id.into())).collect();
            let [commit, parent, merged_in @ ..] = &commits[..] else { continue };
            let changed = self.changed_paths(parent, commit)?;
            if merged_in.is_empty() && !in_target.contains(line) {
                behind.extend(&changed - &self.changed_paths(parent, tip)?);
            } else {
                // From here on the task's versions hold other people's changes, which the target may have dropped.
                behind = &behind - &changed;
            }
        }
        Ok(behind)
    }

    /// A child of `commit` in which `paths` are as `source` has them. `None` if they are so already, or
    /// if other files would have to make way.
    pub fn with_paths_of(
        &self,
        commit: &CommitId,
        source: &CommitId,
        paths: &HashSet<PathBuf>,
    ) -> Result<Option<CommitId>> {
        let mut entries = Vec::new();
        for change in self.changes(commit, source)?.iter().filter(|it| paths.contains(&it.path)) {
            entries.extend(format!("{} {}\t", change.new_mode, change.new_object).bytes());
            entries.extend(change.path.as_os_str().as_encoded_bytes());
            entries.push(0);
        }
        if entries.is_empty() {
            return Ok(None);
        }
        let folder = tempfile::tempdir().cannot("make a temporary folder")?;
        let git = |args: &[&str]| self.git(args).env("GIT_INDEX_FILE", folder.path().join("index"));
        git(&["read-tree", &commit.0]).run()?;
        git(&["update-index", "-z", "--index-info"]).input(entries).run()?;
        let child =
            self.commit_tree(&git(&["write-tree"]).text()?, std::slice::from_ref(commit), MESSAGE)?;
        Ok(self.changed_paths(commit, &child)?.is_subset(paths).then_some(child))
    }

    pub fn have_same_files(&self, one: &CommitId, other: &CommitId) -> Result<bool> {
        Ok(one == other || self.changes(one, other)?.is_empty())
    }

    pub(super) fn changed_paths(&self, from: &CommitId, to: &CommitId) -> Result<HashSet<PathBuf>> {
        Ok(self.changes(from, to)?.into_iter().map(|change| change.path).collect())
    }
}
