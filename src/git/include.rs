//! Copies the ignored files that `.worktreeinclude` names, such as `.env`, into a new worktree.

use std::io::Write;
use std::path::PathBuf;

use super::merge::pathspecs;
use super::{Checkout, UserCheckout};
use crate::error::{IoContext, Result};
use crate::system::files;

impl UserCheckout {
    /// The untracked files that match `patterns`, which is the text of `.worktreeinclude`. Unless
    /// `globs` is empty, they also have to match one of those.
    pub fn files_to_include(&self, patterns: &str, globs: &[String]) -> Result<Vec<PathBuf>> {
        if patterns.is_empty() || self.is_bare {
            return Ok(Vec::new());
        }
        let mut list = tempfile::NamedTempFile::new().cannot("create a temporary file")?;
        list.write_all(patterns.as_bytes()).at("write", list.path())?;
        let untracked = self.git(&["ls-files", "-z", "--others", "--ignored", "--exclude-from"]);
        let mut paths =
            untracked.args([list.path()]).args(["--"]).args(pathspecs(globs)).paths()?;
        // `ls-files` lists a folder only if it is a nested repository, which is not copied.
        paths.retain(|path| !files::is_real_dir(&self.top.join(path)));
        Ok(paths)
    }
}

impl Checkout<'_> {
    /// Copies these files of `source`. Overwrites nothing, and returns the paths that were copied.
    pub fn include_from(&self, source: &UserCheckout, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        // A file that the worktree does not ignore would make the worktree dirty.
        let mut paths = self.ignored_among(paths)?;
        paths.retain(|path| !files::is_present(&self.path.join(path)));
        for path in &paths {
            files::copy(&source.top.join(path), &self.path.join(path))?;
        }
        Ok(paths)
    }
}
