//! Tells a task's own commits from other people's commits, which merging its branch would also
//! bring into the target.

use std::collections::HashSet;
use std::fmt;

use fleet_model::{CommitId, Task};

use super::{Change, Git, Repo, lines, to_changes};
use crate::error::Result;

/// The reflog actions that create a commit, unlike `reset` or `checkout`, which move to an existing
/// commit. Those in parentheses are steps of a rebase, as in `rebase (pick): …`.
const CREATING_ACTIONS: [&str; 9] = [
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

impl fmt::Display for Range<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}..{}", self.excluded, self.head)
    }
}

impl Repo {
    /// The commits in `range`, oldest first.
    pub fn commits_in(&self, range: Range) -> Result<Vec<CommitId>> {
        self.git(&["rev-list", "--topo-order", "--reverse", &range.to_string(), "--"]).commits()
    }

    /// The paths that differ between two commits. A rename is a deletion and an addition.
    pub(super) fn changes(&self, from: &CommitId, to: &CommitId) -> Result<Vec<Change>> {
        Ok(to_changes(
            &self.git(&["diff-tree", "-r", "-z", "--no-renames", &from.0, &to.0]).records()?,
        ))
    }

    /// The commits in `range` that the task did not make, without merges and oldest first. They are
    /// those of its bases, and those that its worker took from another branch or an earlier target.
    pub fn others_commits(&self, task: &Task, range: Range) -> Result<Vec<CommitId>> {
        let spec = &task.spec;
        let bases = [&task.job_start().base, &spec.base];
        let list = || {
            let options = ["--no-merges", "--topo-order", "--reverse", "--ignore-missing"];
            self.git(&["rev-list"]).args(options).args([range.to_string()])
        };
        let mut commits = list().commits()?;
        let beyond_bases = list().args(bases.iter().map(|base| format!("^{base}"))).commits()?;
        let mut own: HashSet<_> = beyond_bases.iter().collect();
        // A commit is the task's own if the reflog shows that it was made here, or if no other
        // branch has it or has had it. Without a reflog this test is skipped,
        // because another branch that has the commits may have been made from the task's branch.
        let mut made_here = self.made_in(task)?;
        if let Some(borrowed) = spec.borrowed.as_ref().filter(|_| !made_here.is_empty()) {
            // The user gave the task this branch, with all that was on it.
            made_here
                .extend(self.commits_in(Range { excluded: &spec.base, head: &borrowed.start })?);
        }
        if !made_here.is_empty() && !own.iter().all(|commit| made_here.contains(commit)) {
            let others = [format!("--exclude={}", spec.branch), "--branches".into()];
            let earlier_tips = self
                .git(&["rev-list", "--walk-reflogs", "--ignore-missing"])
                .args(others)
                .commits()?;
            let not_elsewhere = [
                "--stdin".into(),
                "--not".into(),
                format!("--exclude={}", spec.branch),
                "--branches".into(),
                format!("--exclude=*/{}", spec.branch),
                "--remotes".into(),
            ];
            let only_here =
                list().args(not_elsewhere).input(lines(&earlier_tips, "^")).commits()?;
            own.retain(|commit| made_here.contains(commit) || only_here.contains(commit));
        }
        commits.retain(|commit| !own.contains(commit));
        Ok(commits)
    }

    /// The commits that were created on the task's branch or in its worktree, going by the reflogs,
    /// and the copies of them that a sync has made.
    pub fn made_in(&self, task: &Task) -> Result<HashSet<CommitId>> {
        let spec = &task.spec;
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
            CREATING_ACTIONS.iter().any(is_made).then(|| CommitId(commit.into()))
        };
        Ok(logged.lines().filter_map(made).chain(task.merging.rewrites.made.clone()).collect())
    }

    /// The commits that a ref has been at, as far as its reflog says. Empty if there is no such ref.
    pub fn earlier_tips(&self, reference: &str) -> Result<Vec<CommitId>> {
        self.git(&["rev-list", "--walk-reflogs", "--ignore-missing", reference, "--"]).commits()
    }

    /// The commits that `head` has and none of `excluded` has, without merges and oldest first.
    pub fn plain_commits(&self, head: &CommitId, excluded: &[CommitId]) -> Result<Vec<CommitId>> {
        let options = ["--no-merges", "--topo-order", "--reverse", "--ignore-missing", "--stdin"];
        let list = self.git(&["rev-list", &head.0]).args(options);
        list.input(lines(excluded, "^")).commits()
    }

    /// The short id and subject of each commit, such as `1a2b3c4d Fix the parser`.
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
