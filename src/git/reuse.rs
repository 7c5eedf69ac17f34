//! The git commands that take a worktree with files from an earlier use to another commit. They
//! leave each file alone that is right already, so that a build sees no change in it.

use std::path::{Path, PathBuf};

use fleet_model::{Branch, CommitId};

use super::merge::{NO_HOOKS_OR_RERERE, pathspecs};
use super::{Checkout, SUBMODULE_MODE, to_changes, to_path};
use crate::error::Result;
use crate::system::files;
use crate::system::processes::OWNER_VARIABLE;

/// The ways in which a worktree's tracked files differ from those of an earlier commit.
#[derive(Default)]
pub struct Drift {
    /// Whether a file has gone, whose build output may still be there.
    pub has_deletions: bool,
    /// Whether the rules for writing files, such as line endings, have changed.
    pub has_new_attributes: bool,
}

impl Checkout<'_> {
    /// Makes the index from HEAD, and reads each file that is present to see whether it is right.
    pub fn index_present_files(&self, owner: &Path) -> Result<()> {
        let reset = ["reset", "--quiet", "--refresh", "--no-recurse-submodules"];
        self.git(&NO_HOOKS_OR_RERERE).args(reset).env(OWNER_VARIABLE, owner).run()
    }

    /// Has git take note of the files' times again. Git reads every file that is as new as the index,
    /// so this makes later commands quicker once the clock has moved on.
    pub fn refresh_index(&self) -> Result<()> {
        self.git(&["update-index", "-q", "--refresh", "--force-write-index"]).run()
    }

    /// Whether the index has exactly the files of `commit`, and each of them has its recorded size and time.
    pub fn is_untouched_at(&self, commit: &CommitId) -> bool {
        self.git(&["diff-index", "--quiet", &commit.0, "--"]).run().is_ok()
    }

    /// Puts HEAD on the branch, and leaves the index and the files as they are.
    pub fn point_head_at(&self, branch: &Branch) -> Result<()> {
        self.git(&NO_HOOKS_OR_RERERE).args(["symbolic-ref", "HEAD", &branch.reference()]).run()
    }

    /// Checks the branch out, and discards any changes to tracked files. No hook runs.
    pub fn force_switch(&self, branch: &Branch, owner: &Path) -> Result<()> {
        self.git(&NO_HOOKS_OR_RERERE)
            .args(["switch", "--quiet", "--force", "--no-guess", "--no-recurse-submodules"])
            .args(["--", &branch.0])
            .env(OWNER_VARIABLE, owner)
            .run()
    }

    /// Moves a detached HEAD and the tracked files to `commit`, and drops any open merge.
    pub fn reset_to(&self, commit: &CommitId) -> Result<()> {
        let reset = ["reset", "--quiet", "--hard", "--no-recurse-submodules", &commit.0];
        self.git(&NO_HOOKS_OR_RERERE).args(reset).run()
    }

    /// Writes every tracked file again.
    pub fn rewrite_files(&self, owner: &Path) -> Result<()> {
        self.git(&["read-tree", "--empty"]).run()?;
        self.write_files(owner).map(drop)
    }

    /// Compares the index with `earlier`. If git no longer has that commit, anything may have changed.
    pub fn drift_since(&self, earlier: &CommitId) -> Drift {
        let diff = ["diff-index", "--cached", "-z", "--no-renames", &earlier.0, "--"];
        let Ok(records) = self.git(&diff).records() else {
            return Drift { has_deletions: true, has_new_attributes: true };
        };
        let changes = to_changes(&records);
        Drift {
            has_deletions: changes.iter().any(|it| it.new_mode.bytes().all(|digit| digit == b'0')),
            has_new_attributes: changes.iter().any(|it| it.path.ends_with(".gitattributes")),
        }
    }

    /// Everything that a fresh checkout would lack: untracked and ignored paths, and the folders of
    /// submodules that have files. A folder with no tracked file stands for all that it holds.
    pub fn extra_paths(&self) -> Result<Vec<PathBuf>> {
        let mut paths = self.git(&["ls-files", "-z", "--others", "--directory"]).paths()?;
        if self.path.join(".gitmodules").exists() {
            // A record is `<mode> <object> <stage>\t<path>`.
            for record in self.git(&["ls-files", "-z", "--stage"]).records()? {
                if record.starts_with(SUBMODULE_MODE.as_bytes())
                    && let Some(tab) = record.iter().position(|byte| *byte == b'\t')
                    && let path = to_path(&record[tab + 1..])
                    && !files::children(&self.path.join(&path)).is_empty()
                {
                    paths.push(path);
                }
            }
        }
        Ok(paths.iter().map(|path| path.components().collect()).collect())
    }

    /// The index's entries that match one of `globs`, as a text that changes whenever one of them
    /// does. It is empty if nothing matches.
    pub fn entries_matching(&self, globs: &[String]) -> Result<Vec<u8>> {
        if globs.is_empty() {
            return Ok(Vec::new());
        }
        self.git(&["ls-files", "-z", "--stage", "--"]).args(pathspecs(globs)).bytes()
    }
}
