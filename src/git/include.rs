//! Copies the ignored files that `.worktreeinclude` names, such as `.env`, into a new worktree.

use std::io::Write;
use std::path::PathBuf;

use super::{Checkout, UserCheckout};
use crate::error::{IoContext, Result};
use crate::system::files;

impl Checkout<'_> {
    /// Copies the untracked files of `source` that match `patterns`, which is the text of
    /// `.worktreeinclude`. Overwrites nothing, and returns the paths that were copied.
    pub fn include_from(&self, source: &UserCheckout, patterns: &str) -> Result<Vec<PathBuf>> {
        if patterns.is_empty() || source.is_bare {
            return Ok(Vec::new());
        }
        let mut list = tempfile::NamedTempFile::new().cannot("create a temporary file")?;
        list.write_all(patterns.as_bytes()).at("write", list.path())?;
        let untracked = source.git(&["ls-files", "-z", "--others", "--ignored", "--exclude-from"]);
        // A file that the worktree does not ignore would make the worktree dirty.
        let mut paths = self.ignored_among(&untracked.args([list.path()]).paths()?)?;
        // `ls-files` lists a folder only if it is a nested repository, which is not copied.
        paths.retain(|path| {
            !files::is_real_dir(&source.top.join(path)) && !files::is_present(&self.path.join(path))
        });
        for path in &paths {
            files::copy(&source.top.join(path), &self.path.join(path))?;
        }
        Ok(paths)
    }
}
