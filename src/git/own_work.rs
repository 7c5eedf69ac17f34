//! Tells a task's own commits from those that would only come along with them, and finds merged
//! work in a target whose history the user may have rewritten.

use std::collections::HashSet;

use super::{Change, Git, Repo, to_changes};
use crate::error::Result;
use crate::model::{Branch, CommitId, Merge, Spec};

/// The reflog's words for a commit that was made on the spot, as against one that was moved to.
const MADE_HERE: [&str; 9] = [
    "commit",
    "cherry-pick",
    "revert",
    "am:",
    "(pick)",
    "(reword)",
    "(squash)",
    "(fixup)",
    "(continue)",
];

/// How much of a merge's work a target has.
#[derive(Debug, Clone, PartialEq)]
pub enum Presence {
    /// The commit that had the work is still in the target.
    Intact,
    /// The target has the same changes in other commits, as after a rebase.
    Rewritten,
    /// The target has only some of the changes.
    Partial,
    /// The target has a commit that reverts the merge.
    Reverted,
    Absent,
}

impl Presence {
    pub fn is_whole(&self) -> bool {
        matches!(self, Self::Intact | Self::Rewritten)
    }
}

/// The commits that `head` has and `excluded` lacks.
pub struct Range<'a> {
    pub excluded: &'a CommitId,
    pub head: &'a CommitId,
}

impl std::fmt::Display for Range<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}..{}", self.excluded, self.head)
    }
}

impl Repo {
    /// Oldest first.
    pub fn commits_in(&self, range: Range) -> Result<Vec<CommitId>> {
        self.git(&["rev-list", "--topo-order", "--reverse", &range.to_string(), "--"]).commits()
    }

    /// How much of each merge's work `tip` has.
    pub fn presence(&self, merges: &[&Merge], tip: &CommitId) -> Result<Vec<Presence>> {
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
        let reverts = self.reverts(merges, tip)?;
        let judge = |merge: &&Merge| {
            if merge.made_commit && is_reverted(&merge.commit, &reverts) {
                Ok(Presence::Reverted)
            } else if existing.contains(&merge.found_in) && !outside.contains(&merge.found_in) {
                Ok(Presence::Intact)
            } else {
                self.search_for(merge, tip)
            }
        };
        merges.iter().map(judge).collect()
    }

    /// Each commit that `git revert` has made since before these merges, with the commit that it reverts.
    fn reverts(&self, merges: &[&Merge], tip: &CommitId) -> Result<Vec<(CommitId, CommitId)>> {
        const WORDS: &str = "This reverts commit ";
        let log = [
            "rev-list",
            "--ignore-missing",
            "--no-commit-header",
            "--fixed-strings",
            "--grep",
            WORDS,
            "--format=%x00%H %B",
        ];
        let bases: HashSet<_> = merges.iter().map(|merge| &merge.base.0).collect();
        // Without a commit that they all share, the whole history is searched.
        let oldest = self.git(&["merge-base", "--octopus"]).args(bases).commit().unwrap_or(None);
        let listed =
            self.git(&log).args([&tip.0]).args(oldest.map(|commit| format!("^{commit}"))).text()?;
        let pair = |entry: &str| {
            let (commit, message) = entry.split_once(' ')?;
            let reverted = message.split_once(WORDS)?.1.get(..commit.len())?;
            Some((CommitId(commit.into()), CommitId(reverted.into())))
        };
        Ok(listed.split('\0').filter_map(pair).collect())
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
        if (self.is_ancestor(&head, tip)? && !self.is_ancestor(&head, before)?)
            || self.has_changes(tip, before, after)?
            || (!was_squashed && self.has_each_patch(tip, own)?)
        {
            return Ok(Presence::Rewritten);
        }
        let in_tip: HashSet<_> = self.changes(before, tip)?.into_iter().collect();
        let has_some = self.changes(before, after)?.iter().any(|change| in_tip.contains(change));
        Ok(if has_some { Presence::Partial } else { Presence::Absent })
    }

    /// Whether `tip` has the changes from `before` to `after`, or had them once as one commit.
    fn has_changes(&self, tip: &CommitId, before: &CommitId, after: &CommitId) -> Result<bool> {
        let as_one = self.with_parents(after, std::slice::from_ref(before))?;
        Ok(self.merge_changes_nothing(
            &self.with_parents(tip, std::slice::from_ref(before))?,
            &as_one,
        )? || self.has_each_patch(tip, Range { excluded: before, head: &as_one })?)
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

    pub(super) fn changes(&self, from: &CommitId, to: &CommitId) -> Result<Vec<Change>> {
        Ok(to_changes(
            &self.git(&["diff-tree", "-r", "-z", "--no-renames", &from.0, &to.0]).records()?,
        ))
    }

    /// A commit with the files of `commit` and other parents, which no branch will have. Merging
    /// with it makes git choose its merge base by those parents.
    pub fn with_parents(&self, commit: &CommitId, parents: &[CommitId]) -> Result<CommitId> {
        self.commit_tree(&format!("{commit}^{{tree}}"), parents, "A stand-in for a merge")
    }

    /// The commits in `range` that the task did not make, without merges and oldest first. They are
    /// those of its bases, and those that its worker took from another branch or an earlier target.
    pub fn others_commits(
        &self,
        spec: &Spec,
        bases: &[&CommitId],
        into: &Branch,
        range: Range,
    ) -> Result<Vec<CommitId>> {
        let list = || {
            self.git(&[
                "rev-list",
                "--no-merges",
                "--topo-order",
                "--reverse",
                "--ignore-missing",
                &range.to_string(),
            ])
        };
        let mut commits = list().commits()?;
        let beyond_bases = list().args(bases.iter().map(|base| format!("^{base}"))).commits()?;
        let mut own: HashSet<_> = beyond_bases.iter().collect();
        // With no reflog, a branch that has the task's commits could as well have been made from it.
        let made_here = self.made_in(spec)?;
        let only_here;
        if !made_here.is_empty() && !own.iter().all(|commit| made_here.contains(commit)) {
            let earlier_tips =
                self.git(&["rev-list", "--walk-reflogs", &into.reference(), "--"]).commits()?;
            let others = [
                "--stdin".into(),
                "--not".into(),
                format!("--exclude={}", spec.branch),
                "--branches".into(),
                format!("--exclude=*/{}", spec.branch),
                "--remotes".into(),
            ];
            only_here = list().args(others).input(lines(&earlier_tips, "^")).commits()?;
            own.retain(|commit| made_here.contains(commit) || only_here.contains(commit));
        }
        commits.retain(|commit| !own.contains(commit));
        Ok(commits)
    }

    /// The commits that the reflogs show to have been made on the task's branch or in its worktree.
    fn made_in(&self, spec: &Spec) -> Result<HashSet<CommitId>> {
        let reflog =
            ["log", "--walk-reflogs", "--no-show-signature", "--ignore-missing", "--format=%H %gs"];
        let logged = match self.admin_dir(&spec.worktree) {
            Some(admin) => Git::at(&admin, &["--git-dir=."]).args(reflog).args(["HEAD"]),
            None => self.git(&reflog),
        };
        let logged = logged.args([&spec.branch.reference(), "--"]).text()?;
        let made = |line: &str| {
            let (commit, entry) = line.split_once(' ')?;
            let action = entry.split_inclusive(':').next()?;
            let is_made =
                |word: &&str| action.starts_with(word) || action.ends_with(&format!("{word}:"));
            MADE_HERE.iter().any(is_made).then(|| CommitId(commit.into()))
        };
        Ok(logged.lines().filter_map(made).collect())
    }

    /// Such as `1a2b3c4d Fix the parser`, for each commit.
    pub fn headlines(&self, commits: &[CommitId]) -> Result<Vec<String>> {
        let log = [
            "rev-list",
            "--no-walk=unsorted",
            "--no-commit-header",
            "--abbrev=8",
            "--format=%h %s",
            "--stdin",
        ];
        Ok(self.git(&log).input(lines(commits, "")).text()?.lines().map(String::from).collect())
    }
}

/// A revert that is itself reverted does not count.
fn is_reverted(commit: &CommitId, reverts: &[(CommitId, CommitId)]) -> bool {
    reverts.iter().any(|(revert, reverted)| reverted == commit && !is_reverted(revert, reverts))
}

/// For `--stdin`.
fn lines<'a>(commits: impl IntoIterator<Item = &'a CommitId>, prefix: &str) -> String {
    commits.into_iter().map(|commit| format!("{prefix}{commit}\n")).collect()
}
