//! The git commands for merging: in a worktree, or as a trial that touches no files.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use fleet_model::{Branch, CommitId, text};

use super::messages::TRAILER;
use super::{Checkout, Repo, retry_while_locked, to_path, to_text};
use crate::error::{Code, Error, IoContext, Result};
use crate::system::files;

/// Turns off hooks, since a hook could push. Also turns off rerere, which would resolve a conflict
/// without anybody having looked at it.
pub(super) const NO_HOOKS_OR_RERERE: [&str; 4] =
    ["-c", "core.hooksPath=/dev/null", "-c", "rerere.enabled=false"];

impl Repo {
    /// Whether the branch has this commit, or was at it once.
    pub fn has_been_at(&self, branch: &Branch, commit: &CommitId) -> Result<bool> {
        let Some(tip) = self.resolve(&branch.reference())? else { return Ok(false) };
        let earlier =
            || self.git(&["rev-list", "--walk-reflogs", &branch.reference(), "--"]).commits();
        Ok(self.is_ancestor(commit, &tip).unwrap_or(false) || earlier()?.contains(commit))
    }

    /// Whether any checkout is rebasing the branch. HEAD is detached during a rebase, so the branch
    /// looks unused, but moving it would break the rebase.
    pub fn is_being_rebased(&self, branch: &Branch) -> bool {
        let mut git_dirs = files::children(&self.git_dir.join("worktrees"));
        git_dirs.push(self.git_dir.clone());
        let mut head_names = git_dirs.iter().flat_map(|dir| {
            ["rebase-merge", "rebase-apply"].map(|state| dir.join(state).join("head-name"))
        });
        head_names.any(|file| {
            fs::read_to_string(file).is_ok_and(|name| name.trim() == branch.reference())
        })
    }

    /// The names of the tasks whose merges `tip` has and `head` lacks, oldest first. Unless `paths`
    /// is empty, only merges that changed one of those paths count.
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
            // Each commit is compared separately. If `rev-list` filtered by path, it would skip a
            // merge whose first parent is outside the range.
            let diff = [
                "--literal-pathspecs",
                "diff-tree",
                "-r",
                "--quiet",
                &format!("{commit}^"),
                commit,
                "--",
            ];
            if !tasks.iter().any(|known| known == task)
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
        retry_while_locked(|| (!lock.exists()).then_some(()));
        Ok(())
    }

    /// Merges or squashes `commit` without committing, and returns the files in conflict.
    pub fn merge(&self, commit: &CommitId, squash: bool) -> Result<Vec<String>> {
        self.await_index()?;
        let how: &[&str] = if squash { &["--squash", "--ff"] } else { &["--no-ff", "--no-commit"] };
        let merged = self
            .git(&NO_HOOKS_OR_RERERE)
            .args(["merge", "--quiet", "--no-autostash"])
            .args(how)
            .args([&commit.0])
            .run();
        let conflicts = self.conflicts(&[])?;
        // Git also fails when there are conflicts, and those are not an error here.
        if conflicts.is_empty() {
            merged?;
        }
        Ok(conflicts)
    }

    /// Detaches HEAD at this commit, and leaves the files and any open merge as they are.
    pub fn set_head(&self, commit: &CommitId) -> Result<()> {
        self.git(&NO_HOOKS_OR_RERERE).args(["update-ref", "--no-deref", "HEAD", &commit.0]).run()
    }

    /// Makes this commit the second parent of the open merge.
    pub fn set_merge_head(&self, commit: &CommitId) -> Result<()> {
        files::replace(&self.admin_dir()?.join("MERGE_HEAD"), &format!("{commit}\n"))
    }

    /// Sets the message that `git commit` offers for the open merge.
    pub fn set_merge_message(&self, message: &str) -> Result<()> {
        files::replace(&self.admin_dir()?.join("MERGE_MSG"), &format!("{message}\n"))
    }

    /// The files in conflict that match one of `globs`. With no globs, all files in conflict.
    pub fn conflicts(&self, globs: &[String]) -> Result<Vec<String>> {
        let unmerged = self.git(&["diff-files", "-z", "--name-only", "--diff-filter=U", "--"]);
        let mut paths: Vec<_> =
            unmerged.args(pathspecs(globs)).records()?.iter().map(|path| to_text(path)).collect();
        paths.dedup();
        Ok(paths)
    }

    /// Whether a merge has been started and not yet committed.
    pub fn has_open_merge(&self) -> Result<bool> {
        Ok(self.git(&["rev-parse", "--quiet", "--verify", "MERGE_HEAD"]).answer()?.is_some())
    }

    /// Replaces a conflicted file with the target's version, dated 1970 so that `make` rebuilds it.
    /// Removes the file if the target has no version.
    pub fn stale_copy_of_ours(&self, path: &str) -> Result<()> {
        let file = self.path.join(path);
        let take_ours = ["--literal-pathspecs", "checkout", "--ours", "--", path];
        if self.git(&NO_HOOKS_OR_RERERE).args(take_ours).run().is_err() {
            return files::remove_tree(&file);
        }
        File::open(&file).and_then(|opened| opened.set_modified(UNIX_EPOCH)).at("date", &file)
    }

    /// Whether nothing has written the file since [`Self::stale_copy_of_ours`].
    pub fn is_stale(&self, path: &str) -> bool {
        fs::metadata(self.path.join(path))
            .and_then(|metadata| metadata.modified())
            .is_ok_and(|at| at == UNIX_EPOCH)
    }

    /// Stages the modified, deleted and untracked files that match one of `globs`.
    pub fn stage(&self, globs: &[String]) -> Result<()> {
        let edited =
            self.git(&["ls-files", "-z", "--modified", "--others", "--exclude-standard", "--"]);
        let paths = edited.args(pathspecs(globs)).bytes()?;
        self.git(&["update-index", "-z", "--add", "--remove", "--stdin"]).input(paths).run()
    }

    /// Makes the index agree with HEAD for these paths.
    pub fn unstage(&self, paths: &[PathBuf]) -> Result<()> {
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

    /// Whether the index differs from HEAD.
    pub fn has_staged_changes(&self) -> Result<bool> {
        Ok(self.git(&["diff-index", "--cached", "--quiet", "HEAD", "--"]).answer()?.is_none())
    }

    /// Commits what is staged.
    pub fn commit_merge(&self, message: &str) -> Result<CommitId> {
        let commit = self.git(&NO_HOOKS_OR_RERERE).args([
            "commit",
            "--quiet",
            "--cleanup=whitespace",
            "--file=-",
        ]);
        commit.input(text::plain(&format!("{message}\n"))).run()?;
        self.git(&["rev-parse", "HEAD"]).text().map(CommitId)
    }

    /// Checks out `branch`, reset to `commit`. Discards edits and untracked files, but keeps
    /// ignored files.
    pub fn start_over(&self, branch: &Branch, commit: &CommitId) -> Result<()> {
        self.await_index()?;
        self.git(&NO_HOOKS_OR_RERERE)
            .args(["checkout", "--quiet", "--force", "-B", &branch.0, &commit.0])
            .run()?;
        self.git(&["clean", "--quiet", "--force", "-d"]).run()
    }

    /// The files in which two commits would conflict, under this checkout's merge drivers.
    pub fn trial_merge(&self, one: &CommitId, other: &CommitId) -> Result<Vec<String>> {
        let merged = self.merge_trees(one, other)?;
        Ok(merged.conflicts.iter().map(|path| path.to_string_lossy().into()).collect())
    }

    /// Merges two commits under this checkout's merge drivers, and touches no file.
    pub fn merge_trees(&self, one: &CommitId, other: &CommitId) -> Result<MergedTree> {
        let trial = [
            "merge-tree",
            "--write-tree",
            "--allow-unrelated-histories",
            "--name-only",
            "--no-messages",
            "-z",
        ];
        let records = self.git(&trial).args([&one.0, &other.0]).records_if_any()?;
        let Some((tree, conflicts)) = records.split_first() else {
            return Err(Error::new(Code::Git, format!("git cannot merge {one} with {other}")));
        };
        let conflicts = conflicts.iter().map(|path| to_path(path)).collect();
        Ok(MergedTree { tree: to_text(tree), conflicts })
    }
}

/// The result of a merge that touched no file.
pub struct MergedTree {
    /// The id of the tree. A file in conflict has git's markers in it.
    pub tree: String,
    pub conflicts: Vec<PathBuf>,
}

/// Turns globs that start at the repository's top into git's pathspecs.
pub(super) fn pathspecs(globs: &[String]) -> impl Iterator<Item = String> {
    globs.iter().map(|glob| format!(":(top,glob){}", glob.trim_start_matches("./")))
}
