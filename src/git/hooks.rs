//! Finds the user's git hooks, and makes them work in a new worktree.

use std::path::{Path, PathBuf};

use super::{Checkout, UserCheckout};
use crate::error::Result;
use crate::system::files;

impl Checkout<'_> {
    /// Copies the untracked files in the folder `core.hooksPath` from the user's checkout.
    ///
    /// Git resolves a relative `core.hooksPath` in each worktree, and hook managers such as husky
    /// fill that folder with untracked files. Without a copy of them, the hooks would be skipped.
    pub fn copy_hooks_from(&self, source: &UserCheckout) -> Result<()> {
        let configured = self.git(&["config", "--type=path", "core.hooksPath"]).answer()?;
        let Some(folder) = configured.map(PathBuf::from) else { return Ok(()) };
        if source.is_bare || !is_subfolder_of_worktree(&folder) {
            return Ok(());
        }
        let list = source.git(&["--literal-pathspecs", "ls-files", "-z", "--others", "--"]);
        let mut missing = list.args([&folder]).paths()?;
        missing.retain(|path| {
            !files::is_present(&self.path.join(path)) && !files::is_real_dir(&source.top.join(path))
        });
        for path in &missing {
            files::copy(&source.top.join(path), &self.path.join(path))?;
        }
        self.ignore_copies(&folder, &missing)
    }

    /// Writes a `.gitignore` for the `copies` in `folder`, so that a worker does not commit them.
    /// Does nothing if git ignores them already, or the folder has its own `.gitignore`.
    pub fn ignore_copies(&self, folder: &Path, copies: &[PathBuf]) -> Result<()> {
        let ignore_file = self.path.join(folder).join(".gitignore");
        if copies.is_empty()
            || files::is_present(&ignore_file)
            || self.ignored_among(copies)?.len() >= copies.len()
        {
            return Ok(());
        }
        let names = copies.iter().filter_map(|path| path.strip_prefix(folder).ok());
        let rules: String = names.map(|name| format!("/{}\n", name.display())).collect();
        files::replace(&ignore_file, &format!("/.gitignore\n{rules}"))
    }

    /// Whether git would find the hook `name` for this worktree, honouring `core.hooksPath`.
    pub(super) fn has_hook(&self, name: &str) -> Result<bool> {
        let hooks = self.git(&["rev-parse", "--git-path", "hooks"]).text()?;
        Ok(self.path.join(hooks).join(name).exists())
    }
}

impl UserCheckout {
    /// Whether the hook `name` is in the repository's default `hooks` folder.
    pub(super) fn has_default_hook(&self, name: &str) -> bool {
        self.common_dir().join("hooks").join(name).exists()
    }
}

/// Whether this path leads to a folder below a worktree's top, and outside its `.git`.
fn is_subfolder_of_worktree(folder: &Path) -> bool {
    folder.is_relative()
        && folder.iter().all(|part| part != ".." && part != ".git")
        && folder.file_name().is_some()
}
