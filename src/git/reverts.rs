//! Finds merges whose commits a target still has, but whose changes later commits have taken out.

use std::collections::HashSet;
use std::path::PathBuf;

use super::{Git, Repo, to_path};
use crate::error::{IoContext, Result};
use fleet_model::{CommitId, Merge};

/// How many of a target's newest commits are searched for a revert that does not name its commit.
const COMMITS_SEARCHED: &str = "--max-count=1000";

/// The changes from one commit to another.
struct Diff {
    before: CommitId,
    after: CommitId,
    paths: HashSet<PathBuf>,
}

/// What a commit's files say of a patch.
#[derive(PartialEq)]
enum Patch {
    Applied,
    NotApplied,
    /// Its lines, or those around them, have been changed in some other way.
    Unclear,
}

impl Repo {
    /// The commits that the message of a `git revert` in `tip` names, since before these merges.
    pub(super) fn reverted_by_name(
        &self,
        merges: &[&Merge],
        tip: &CommitId,
    ) -> Result<HashSet<CommitId>> {
        const WORDS: &str = "This reverts commit ";
        let search =
            ["--no-commit-header", "--fixed-strings", "--grep", WORDS, "--format=%x00%H %B"];
        let listed = self.list_since(merges, tip).args(search).text()?;
        let pair = |entry: &str| {
            let (commit, message) = entry.split_once(' ')?;
            let reverted = message.split_once(WORDS)?.1.get(..commit.len())?;
            Some((CommitId(commit.into()), CommitId(reverted.into())))
        };
        let reverts: Vec<_> = listed.split('\0').filter_map(pair).collect();
        let named = reverts.iter().map(|(_, reverted)| reverted);
        Ok(named.filter(|commit| is_reverted(commit, &reverts)).cloned().collect())
    }

    /// For each merge, whether the user has taken out all of its changes, by any means. A later task
    /// that removes them does not count, since that is the task's work.
    pub(super) fn are_taken_out(
        &self,
        merges: &[&Merge],
        tip: &CommitId,
        landed: &[CommitId],
    ) -> Result<Vec<bool>> {
        if merges.is_empty() {
            return Ok(Vec::new());
        }
        let mut by_user =
            self.list_since(merges, tip).args(["--first-parent", COMMITS_SEARCHED]).commits()?;
        let by_fleet: HashSet<_> = landed.iter().collect();
        by_user.retain(|commit| !by_fleet.contains(commit));
        let edited: HashSet<_> = self
            .diffs(by_user.iter().map(own_change))?
            .into_iter()
            .flatten()
            .flat_map(|diff| diff.paths)
            .collect();
        let change = |merge: &&Merge| match merge.made_commit {
            true => own_change(&merge.commit),
            false => [merge.base.to_string(), merge.head.to_string()],
        };
        let judge = |(merge, diff): (&&Merge, Option<Diff>)| {
            let Some(diff) = diff else { return Ok(false) };
            if diff.paths.is_empty() || (!merge.is_undone && diff.paths.is_disjoint(&edited)) {
                return Ok(false);
            }
            match self.find_patch(&diff, tip)? {
                Patch::Applied => Ok(false),
                Patch::Unclear => Ok(merge.is_undone),
                Patch::NotApplied if merge.is_undone => Ok(true),
                Patch::NotApplied => {
                    let later = landed.iter().skip_while(|it| **it != merge.commit).skip(1);
                    Ok(!self.is_removed_by_any(&diff, later)?)
                }
            }
        };
        merges.iter().zip(self.diffs(merges.iter().map(change))?).map(judge).collect()
    }

    fn is_removed_by_any<'a>(
        &self,
        diff: &Diff,
        commits: impl Iterator<Item = &'a CommitId>,
    ) -> Result<bool> {
        for later in self.diffs(commits.map(own_change))?.into_iter().flatten() {
            if !later.paths.is_disjoint(&diff.paths)
                && self.find_patch(diff, &later.after)? == Patch::NotApplied
                && self.find_patch(diff, &later.before)? != Patch::NotApplied
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A trial merge would answer too, but it writes to the repository and obeys merge drivers.
    fn find_patch(&self, diff: &Diff, commit: &CommitId) -> Result<Patch> {
        let folder = tempfile::tempdir().cannot("make a temporary folder")?;
        let git = |args: &[&str]| self.git(args).env("GIT_INDEX_FILE", folder.path().join("index"));
        git(&["read-tree", &commit.0]).run()?;
        let patch =
            self.git(&["diff-tree", "-p", "--binary", &diff.before.0, &diff.after.0]).bytes()?;
        let applies = |direction: &[&str]| {
            let check = git(&["apply", "--cached", "--check", "--whitespace=nowarn"]);
            check.args(direction).input(patch.clone()).answer().map(|answer| answer.is_some())
        };
        Ok(if applies(&["--reverse"])? {
            Patch::Applied
        } else if applies(&[])? {
            Patch::NotApplied
        } else {
            Patch::Unclear
        })
    }

    /// Compares each pair of revisions, in two git commands however many there are. A pair is `None`
    /// if git lacks one of its commits.
    fn diffs(&self, pairs: impl Iterator<Item = [String; 2]>) -> Result<Vec<Option<Diff>>> {
        let asked: String =
            pairs.flatten().map(|revision| format!("{revision}^{{commit}}\n")).collect();
        if asked.is_empty() {
            return Ok(Vec::new());
        }
        let found =
            self.git(&["cat-file", "--batch-check=%(objectname)"]).input(asked).commits()?;
        let to_diff = |pair: &[CommitId]| {
            let are_there = pair.iter().all(|answer| !answer.0.ends_with(" missing"));
            are_there.then(|| Diff {
                before: pair[0].clone(),
                after: pair[1].clone(),
                paths: HashSet::new(),
            })
        };
        let mut diffs: Vec<_> = found.chunks_exact(2).map(to_diff).collect();
        let asked: String =
            diffs.iter().flatten().map(|it| format!("{} {}\n", it.after, it.before)).collect();
        let compare = self.git(&["diff-tree", "--stdin", "--always", "-r", "-z", "--no-renames"]);
        // Each pair has one record that names its commit, and then two for each path.
        let mut records = compare.input(asked).records()?.into_iter().peekable();
        for diff in diffs.iter_mut().flatten() {
            records.next();
            while records.next_if(|record| record.starts_with(b":")).is_some() {
                diff.paths.extend(records.next().map(|path| to_path(&path)));
            }
        }
        Ok(diffs)
    }

    /// A `rev-list` of the commits of `tip` since before these merges. Without a commit that they all
    /// share, that is the whole history.
    fn list_since(&self, merges: &[&Merge], tip: &CommitId) -> Git {
        let bases: HashSet<_> = merges.iter().map(|merge| &merge.base.0).collect();
        let oldest = self.git(&["merge-base", "--octopus"]).args(bases).commit().unwrap_or(None);
        self.git(&["rev-list", "--ignore-missing", &tip.0])
            .args(oldest.map(|commit| format!("^{commit}")))
    }
}

/// A commit's first parent, and the commit.
fn own_change(commit: &CommitId) -> [String; 2] {
    [format!("{commit}^"), commit.to_string()]
}

/// A revert that is itself reverted does not count.
fn is_reverted(commit: &CommitId, reverts: &[(CommitId, CommitId)]) -> bool {
    reverts.iter().any(|(revert, reverted)| reverted == commit && !is_reverted(revert, reverts))
}
