//! Tells a task's own commits from those that would only come along with them.

use std::collections::HashSet;

use super::{Change, Git, Repo, lines, to_changes};
use crate::error::Result;
use fleet_model::{Branch, CommitId, Spec};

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

    pub(super) fn changes(&self, from: &CommitId, to: &CommitId) -> Result<Vec<Change>> {
        Ok(to_changes(
            &self.git(&["diff-tree", "-r", "-z", "--no-renames", &from.0, &to.0]).records()?,
        ))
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
            Some(admin) => Git::at(&self.env, &admin, &["--git-dir=."]).args(reflog).args(["HEAD"]),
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
