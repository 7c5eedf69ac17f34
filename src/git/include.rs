//! Brings along the ignored files that `.worktreeinclude` names, such as `.env`.

use std::io::Write;
use std::path::PathBuf;

use super::{Checkout, UserCheckout};
use crate::error::{IoContext, Result};
use crate::system::files;

impl Checkout<'_> {
    /// `patterns` is the text of `.worktreeinclude`. Returns the paths that were copied.
    pub fn include_from(&self, source: &UserCheckout, patterns: &str) -> Result<Vec<PathBuf>> {
        if patterns.is_empty() || source.is_bare {
            return Ok(Vec::new());
        }
        let mut list = tempfile::NamedTempFile::new().cannot("create a temporary file")?;
        list.write_all(patterns.as_bytes()).at("write", list.path())?;
        let untracked = source.git(&["ls-files", "-z", "--others", "--ignored", "--exclude-from"]);
        // A file that is not ignored here would make the new tree dirty.
        let mut paths = self.ignored_among(&untracked.args([list.path()]).paths()?)?;
        // A folder in this list is another repository.
        paths.retain(|path| {
            !files::is_real_dir(&source.top.join(path)) && !files::is_present(&self.path.join(path))
        });
        for path in &paths {
            files::copy(&source.top.join(path), &self.path.join(path))?;
        }
        Ok(paths)
    }
}
