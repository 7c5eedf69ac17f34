//! Finds merges whose commits a target still has, but whose changes later commits have taken out.
//!
//! `git revert` names the reverted commit in its message, which is cheap to search for. Any other
//! removal is found by testing whether the merge's patch could be applied to the target again.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use fleet_model::{CommitId, Merge, revision_before};

use super::{Git, Landed, Repo, to_path};
use crate::error::{IoContext, Result};

/// How many of a target's newest commits are searched for a revert that does not name its commit.
const COMMITS_SEARCHED: &str = "--max-count=1000";

/// The changes from one commit to another.
struct Diff {
    before: CommitId,
    after: CommitId,
    paths: HashSet<PathBuf>,
}

/// Whether a commit's files have a patch applied.
#[derive(PartialEq)]
enum Patch {
    /// The patch can be applied in reverse.
    Applied,
    /// The patch can be applied, and only forwards.
    NotApplied,
    /// Neither direction applies: the patch's lines, or those around them, have changed.
    Unclear,
}

impl Repo {
    /// The commits that a `git revert` message names as reverted, in the history of `tip` since
    /// these merges' tasks began.
    pub(super) fn reverted_by_name(
        &self,
        merges: &[&Merge],
        tip: &CommitId,
    ) -> Result<HashSet<CommitId>> {
        const REVERT_MESSAGE: &str = "This reverts commit ";
        let search = [
            "--no-commit-header",
            "--fixed-strings",
            "--grep",
            REVERT_MESSAGE,
            "--format=%x00%H %B",
        ];
        let listed = self.list_since(merges, tip).args(search).text()?;
        let revert_and_reverted = |entry: &str| {
            let (commit, message) = entry.split_once(' ')?;
            let reverted = message.split_once(REVERT_MESSAGE)?.1.get(..commit.len())?;
            Some((CommitId(commit.into()), CommitId(reverted.into())))
        };
        let reverts: Vec<_> = listed.split('\0').filter_map(revert_and_reverted).collect();
        let named = reverts.iter().map(|(_, reverted)| reverted);
        Ok(named.filter(|commit| is_reverted(commit, &reverts)).cloned().collect())
    }

    /// For each merge, whether the user has taken out all of its changes, by any means. A later
    /// task that removes them does not count, since removing them is that task's work.
    pub(super) fn are_taken_out(
        &self,
        merges: &[&Merge],
        tip: &CommitId,
        landed: &[Landed],
    ) -> Result<Vec<bool>> {
        if merges.is_empty() {
            return Ok(Vec::new());
        }
        let edited_by_user = self.paths_edited_by_user(merges, tip, landed)?;
        let judge = |(merge, diff): (&&Merge, Option<Diff>)| {
            let Some(diff) = diff else { return Ok(false) };
            // Testing a patch is slow, and the user cannot have undone it without editing its
            // files.
            if diff.paths.is_empty()
                || (!merge.is_undone && diff.paths.is_disjoint(&edited_by_user))
            {
                return Ok(false);
            }
            match self.find_patch(&diff, tip)? {
                Patch::Applied => Ok(false),
                // Without evidence either way, the last finding stands.
                Patch::Unclear => Ok(merge.is_undone),
                Patch::NotApplied if merge.is_undone => Ok(true),
                Patch::NotApplied => {
                    let later = landed.iter().skip_while(|it| it.commit != merge.commit).skip(1);
                    Ok(!self.is_removed_by_any(&diff, later)?)
                }
            }
        };
        let diffs = self.diffs(merges.iter().copied().map(merged_change))?;
        merges.iter().zip(diffs).map(judge).collect()
    }

    /// The paths that the target's recent commits have changed, apart from fleet's own merges.
    fn paths_edited_by_user(
        &self,
        merges: &[&Merge],
        tip: &CommitId,
        landed: &[Landed],
    ) -> Result<HashSet<PathBuf>> {
        let mut by_user =
            self.list_since(merges, tip).args(["--first-parent", COMMITS_SEARCHED]).commits()?;
        let by_fleet: HashMap<_, _> = landed.iter().map(|it| (&it.commit, &it.onto)).collect();
        // The newest commit comes first, so the commits of a rebase merge run down to its `onto`.
        let mut skip_until = None;
        by_user.retain(|commit| {
            skip_until.take_if(|onto| *onto == commit);
            let Some(onto) = by_fleet.get(commit) else { return skip_until.is_none() };
            skip_until = skip_until.or(onto.as_ref());
            false
        });
        let diffs = self.diffs(by_user.iter().map(own_change))?;
        Ok(diffs.into_iter().flatten().flat_map(|diff| diff.paths).collect())
    }

    /// Whether one of `merges` is the merge that took the changes of `diff` out.
    fn is_removed_by_any<'a>(
        &self,
        diff: &Diff,
        merges: impl Iterator<Item = &'a Landed>,
    ) -> Result<bool> {
        let change = |Landed { commit, onto }: &Landed| {
            [revision_before(commit, onto.as_ref()), commit.to_string()]
        };
        for later in self.diffs(merges.map(change))?.into_iter().flatten() {
            if !later.paths.is_disjoint(&diff.paths)
                && self.find_patch(diff, &later.after)? == Patch::NotApplied
                && self.find_patch(diff, &later.before)? != Patch::NotApplied
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Tests whether the files of `commit` have the changes of `diff`, using a temporary index. A
    /// trial merge could tell too, but it writes to the repository and obeys merge drivers.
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

    /// Compares each pair of revisions, in two git commands however many pairs there are. Gives
    /// `None` for a pair if git lacks one of its commits.
    fn diffs(&self, pairs: impl Iterator<Item = [String; 2]>) -> Result<Vec<Option<Diff>>> {
        let input: String =
            pairs.flatten().map(|revision| format!("{revision}^{{commit}}\n")).collect();
        if input.is_empty() {
            return Ok(Vec::new());
        }
        let found =
            self.git(&["cat-file", "--batch-check=%(objectname)"]).input(input).commits()?;
        let to_diff = |pair: &[CommitId]| {
            let both_exist = pair.iter().all(|answer| !answer.0.ends_with(" missing"));
            both_exist.then(|| Diff {
                before: pair[0].clone(),
                after: pair[1].clone(),
                paths: HashSet::new(),
            })
        };
        let mut diffs: Vec<_> = found.chunks_exact(2).map(to_diff).collect();
        let input: String = diffs
            .iter()
            .flatten()
            .map(|diff| format!("{} {}\n", diff.after, diff.before))
            .collect();
        let compare = self.git(&["diff-tree", "--stdin", "--always", "-r", "-z", "--no-renames"]);
        // Each pair has one record that names its commit, and then two for each path.
        let mut records = compare.input(input).records()?.into_iter().peekable();
        for diff in diffs.iter_mut().flatten() {
            records.next();
            while records.next_if(|record| record.starts_with(b":")).is_some() {
                diff.paths.extend(records.next().map(|path| to_path(&path)));
            }
        }
        Ok(diffs)
    }

    /// A `rev-list` command for the commits of `tip` since the common ancestor of the merges'
    /// bases. If the bases have no common ancestor, it lists the whole history.
    fn list_since(&self, merges: &[&Merge], tip: &CommitId) -> Git {
        let bases: HashSet<_> = merges.iter().map(|merge| &merge.base.0).collect();
        let oldest = self.git(&["merge-base", "--octopus"]).args(bases).commit().unwrap_or(None);
        self.git(&["rev-list", "--ignore-missing", &tip.0])
            .args(oldest.map(|commit| format!("^{commit}")))
    }
}

/// The two revisions between which a merge's work lies.
fn merged_change(merge: &Merge) -> [String; 2] {
    if merge.made_commit {
        [merge.before(), merge.commit.to_string()]
    } else {
        [merge.base.to_string(), merge.head.to_string()]
    }
}

/// The two revisions between which a commit's own change lies: its first parent, and itself.
fn own_change(commit: &CommitId) -> [String; 2] {
    [format!("{commit}^"), commit.to_string()]
}

/// Whether `commit` is reverted, given pairs of a revert and the commit that it names. A revert
/// that is itself reverted does not count.
fn is_reverted(commit: &CommitId, reverts: &[(CommitId, CommitId)]) -> bool {
    reverts.iter().any(|(revert, reverted)| reverted == commit && !is_reverted(revert, reverts))
}
