//! Merges, in a scratch worktree or in memory, and moves a branch to the result.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use super::{Checkout, Git, Repo, to_path, to_text};
use crate::error::{Context, Result};
use crate::model::{Branch, CommitId, TaskName};
use crate::system::files;

const TRAILER: &str = "Fleet-Task";
/// A hook could push, and a remembered resolution would be nobody's work.
const PLAIN: [&str; 4] = ["-c", "core.hooksPath=/dev/null", "-c", "rerere.enabled=false"];

impl Repo {
    pub fn current_branch(dir: &Path) -> Result<Option<Branch>> {
        let head = Git::at(dir, &["symbolic-ref", "--quiet", "HEAD"]).answer()?;
        Ok(head.as_deref().and_then(Branch::of))
    }

    pub fn checkout_of(&self, branch: &Branch) -> Result<Option<PathBuf>> {
        let (wanted, mut path) = (format!("branch {}", branch.reference()), PathBuf::new());
        for record in self.git(&["worktree", "list", "--porcelain", "-z"]).records()? {
            if let Some(next) = record.strip_prefix(b"worktree ") {
                path = to_path(next);
            } else if record == wanted.as_bytes() && path.exists() {
                return Ok(Some(path));
            }
        }
        Ok(None)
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

    /// Fails unless the branch is at `from`. Git holds `lock` until it is done, even if fleet dies.
    pub fn move_branch(
        &self,
        branch: &Branch,
        from: &CommitId,
        to: &CommitId,
        lock: File,
    ) -> Result<()> {
        let update = ["update-ref", "-m", "fleet merge", &branch.reference(), &to.0, &from.0];
        self.git(&update).outliving(lock).run()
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

impl Git {
    /// For a step that must not be cut in half by Ctrl-C.
    fn outliving(mut self, lock: File) -> Self {
        self.command.process_group(0).stdin(Stdio::from(lock));
        self
    }
}

impl Checkout<'_> {
    /// Leaves the result staged, and returns the files in conflict.
    pub fn merge(&self, commit: &CommitId, squash: bool) -> Result<Vec<String>> {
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
        let file = self.0.join(path);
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
        fs::metadata(self.0.join(path))
            .and_then(|it| it.modified())
            .is_ok_and(|at| at == std::time::UNIX_EPOCH)
    }

    pub fn stage(&self, globs: &[String]) -> Result<()> {
        let edited =
            self.git(&["ls-files", "-z", "--modified", "--others", "--exclude-standard", "--"]);
        let paths = edited.args(pathspecs(globs)).bytes()?;
        self.git(&["update-index", "-z", "--add", "--remove", "--stdin"]).input(paths).run()
    }

    pub fn has_staged_changes(&self) -> Result<bool> {
        Ok(self.git(&["diff-index", "--cached", "--quiet", "HEAD", "--"]).answer()?.is_none())
    }

    /// The trailer lets a later conflict name the task on the other side.
    pub fn commit_merge(&self, message: &str, task: Option<&TaskName>) -> Result<CommitId> {
        let trailer = task.map(|task| format!("\n\n{TRAILER}: {task}")).unwrap_or_default();
        let commit =
            self.git(&PLAIN).args(["commit", "--quiet", "--cleanup=whitespace", "--file=-"]);
        commit.input(format!("{message}{trailer}\n").replace('\0', "")).run()?;
        self.git(&["rev-parse", "HEAD"]).text().map(CommitId)
    }

    /// Fails, with nothing changed, if a file of the user's is in the way.
    pub fn fast_forward(&self, to: &CommitId, lock: File) -> Result<()> {
        let careful = ["--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore"];
        self.git(&["merge", "--quiet"]).args(careful).args([&to.0]).outliving(lock).run()
    }

    /// Discards all but the ignored files, and puts `branch` at `commit`.
    pub fn start_over(&self, branch: &Branch, commit: &CommitId) -> Result<()> {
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
