//! Merges, in a worktree or in memory.

use std::fs::{self, File};

use super::{Checkout, Repo, patiently, to_text};
use crate::error::{IoContext, Result};
use crate::system::files;
use fleet_model::{Branch, CommitId, TaskName};

const TRAILER: &str = "Fleet-Task";
/// A hook could push, and a remembered resolution would be nobody's work.
const PLAIN: [&str; 4] = ["-c", "core.hooksPath=/dev/null", "-c", "rerere.enabled=false"];

impl Repo {
    /// Whether the branch has this commit, or was at it once.
    pub fn has_been_at(&self, branch: &Branch, commit: &CommitId) -> Result<bool> {
        let Some(tip) = self.resolve(&branch.reference())? else { return Ok(false) };
        let earlier =
            || self.git(&["rev-list", "--walk-reflogs", &branch.reference(), "--"]).commits();
        Ok(self.is_ancestor(commit, &tip).unwrap_or(false) || earlier()?.contains(commit))
    }

    /// In a rebase, no checkout is on the branch, and yet moving it would wreck the rebase.
    pub fn is_being_rebased(&self, branch: &Branch) -> bool {
        let admins = files::children(&self.git_dir.join("worktrees"))
            .into_iter()
            .chain([self.git_dir.clone()]);
        let mut marks = admins.flat_map(|dir| {
            ["rebase-merge", "rebase-apply"].map(|it| dir.join(it).join("head-name"))
        });
        marks.any(|mark| {
            fs::read_to_string(mark).is_ok_and(|name| name.trim() == branch.reference())
        })
    }

    /// The tasks that `tip` has merged and `head` lacks. With `paths`, those that changed one.
    pub fn tasks_merged_since(
        &self,
        head: &CommitId,
        tip: &CommitId,
        paths: &[String],
    ) -> Result<Vec<String>> {
        let format = format!("--format=%H %(trailers:key={TRAILER},valueonly,separator=%x20)");
        let log = ["rev-list", "--no-commit-header", "--first-parent", "--reverse", &format];
        let mut tasks = Vec::new();
        for line in self.git(&log).args([&format!("{head}..{tip}"), "--"]).text()?.lines() {
            let [commit, task] = line.split_whitespace().collect::<Vec<_>>()[..] else { continue };
            // Asked to filter by path, rev-list passes over a merge whose first parent is outside the range.
            let diff = [
                "--literal-pathspecs",
                "diff-tree",
                "-r",
                "--quiet",
                &format!("{commit}^"),
                commit,
                "--",
            ];
            if !tasks.iter().any(|it| it == task)
                && (paths.is_empty() || self.git(&diff).args(paths).answer()?.is_none())
            {
                tasks.push(task.to_owned());
            }
        }
        Ok(tasks)
    }
}

impl Checkout<'_> {
    /// Waits for a moment if another git command, such as an editor's, holds the index.
    pub(super) fn await_index(&self) -> Result<()> {
        let lock = self.admin_dir()?.join("index.lock");
        patiently(|| (!lock.exists()).then_some(()));
        Ok(())
    }

    /// Leaves the result staged, and returns the files in conflict.
    pub fn merge(&self, commit: &CommitId, squash: bool) -> Result<Vec<String>> {
        self.await_index()?;
        let how: &[&str] = if squash { &["--squash", "--ff"] } else { &["--no-ff", "--no-commit"] };
        let merged = self
            .git(&PLAIN)
            .args(["merge", "--quiet", "--no-autostash"])
            .args(how)
            .args([&commit.0])
            .run();
        match self.conflicts(&[])? {
            conflicts if conflicts.is_empty() => merged.map(|()| conflicts),
            conflicts => Ok(conflicts),
        }
    }

    /// Detaches HEAD at this commit, and leaves the files and any open merge as they are.
    pub fn set_head(&self, commit: &CommitId) -> Result<()> {
        self.git(&PLAIN).args(["update-ref", "--no-deref", "HEAD", &commit.0]).run()
    }

    /// Makes this commit the second parent of the open merge.
    pub fn set_merge_head(&self, commit: &CommitId) -> Result<()> {
        files::replace(&self.admin_dir()?.join("MERGE_HEAD"), &format!("{commit}\n"))
    }

    /// The files in conflict that match one of `globs`, or all of them.
    pub fn conflicts(&self, globs: &[String]) -> Result<Vec<String>> {
        let unmerged = self.git(&["diff-files", "-z", "--name-only", "--diff-filter=U", "--"]);
        let mut paths: Vec<_> =
            unmerged.args(pathspecs(globs)).records()?.iter().map(|it| to_text(it)).collect();
        paths.dedup();
        Ok(paths)
    }

    pub fn has_open_merge(&self) -> Result<bool> {
        Ok(self.git(&["rev-parse", "--quiet", "--verify", "MERGE_HEAD"]).answer()?.is_some())
    }

    /// Puts the target's side of a file on disk, dated so long ago that `make` rebuilds it.
    pub fn stale_copy_of_ours(&self, path: &str) -> Result<()> {
        let file = self.path.join(path);
        if self
            .git(&PLAIN)
            .args(["--literal-pathspecs", "checkout", "--ours", "--", path])
            .run()
            .is_err()
        {
            return files::remove_tree(&file);
        }
        File::open(&file).and_then(|it| it.set_modified(std::time::UNIX_EPOCH)).at("date", &file)
    }

    pub fn is_stale(&self, path: &str) -> bool {
        fs::metadata(self.path.join(path))
            .and_then(|it| it.modified())
            .is_ok_and(|at| at == std::time::UNIX_EPOCH)
    }

    pub fn stage(&self, globs: &[String]) -> Result<()> {
        let edited =
            self.git(&["ls-files", "-z", "--modified", "--others", "--exclude-standard", "--"]);
        let paths = edited.args(pathspecs(globs)).bytes()?;
        self.git(&["update-index", "-z", "--add", "--remove", "--stdin"]).input(paths).run()
    }

    /// Makes the index agree with HEAD for these paths.
    pub fn unstage(&self, paths: &[std::path::PathBuf]) -> Result<()> {
        let reset = [
            "--literal-pathspecs",
            "reset",
            "--quiet",
            "--pathspec-from-file=-",
            "--pathspec-file-nul",
            "HEAD",
        ];
        if paths.is_empty() { Ok(()) } else { self.git(&reset).input_paths(paths).run() }
    }

    pub fn has_staged_changes(&self) -> Result<bool> {
        Ok(self.git(&["diff-index", "--cached", "--quiet", "HEAD", "--"]).answer()?.is_none())
    }

    /// The trailer lets a later conflict name the task on the other side.
    pub fn commit_merge(&self, message: &str, task: Option<&TaskName>) -> Result<CommitId> {
        let trailer = task.map(|task| format!("\n\n{TRAILER}: {task}")).unwrap_or_default();
        let commit =
            self.git(&PLAIN).args(["commit", "--quiet", "--cleanup=whitespace", "--file=-"]);
        commit.input(fleet_model::text::plain(&format!("{message}{trailer}\n"))).run()?;
        self.git(&["rev-parse", "HEAD"]).text().map(CommitId)
    }

    /// Discards all but the ignored files, and puts `branch` at `commit`.
    pub fn start_over(&self, branch: &Branch, commit: &CommitId) -> Result<()> {
        self.await_index()?;
        self.git(&PLAIN)
            .args(["checkout", "--quiet", "--force", "-B", &branch.0, &commit.0])
            .run()?;
        self.git(&["clean", "--quiet", "--force", "-d"]).run()
    }

    /// The files in which two commits would conflict, under this checkout's merge drivers.
    pub fn trial_merge(&self, one: &CommitId, other: &CommitId) -> Result<Vec<String>> {
        let trial = [
            "merge-tree",
            "--write-tree",
            "--allow-unrelated-histories",
            "--name-only",
            "--no-messages",
            "-z",
        ];
        let records = self.git(&trial).args([&one.0, &other.0]).records_if_any()?;
        Ok(records.iter().skip(1).map(|path| to_text(path)).collect())
    }
}

fn pathspecs(globs: &[String]) -> impl Iterator<Item = String> {
    globs.iter().map(|glob| format!(":(top,glob){}", glob.trim_start_matches("./")))
}
