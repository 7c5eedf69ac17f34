//! Protects the hooks and the git configuration that all of a repository's worktrees share.
//!
//! A tool that runs in one worktree, such as `pre-commit install`, may write that worktree's path
//! into them. The user's own commits would then break once the worktree is removed. So fleet keeps
//! a copy of the user's versions, and restores them.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Git, Repo, to_text};
use crate::error::Result;
use crate::system::files;

/// A repository's shared hooks and configuration, and fleet's copies of them.
pub struct SharedSettings<'a> {
    pub repo: &'a Repo,
    /// The folder with the last version of each file that referred to none of fleet's worktrees.
    pub copies: PathBuf,
    /// The folder that holds all of fleet's worktrees.
    pub worktrees: &'a Path,
}

impl SharedSettings<'_> {
    /// Brings the copies up to date. Call this before anything runs in a worktree.
    pub fn save_copies(&self) -> Result<()> {
        let hooks = self.hooks();
        for copy in files::children(&self.copies.join("hooks")) {
            if !hooks.iter().any(|hook| hook.file_name() == copy.file_name()) {
                files::remove_tree(&copy)?;
            }
        }
        for hook in &hooks {
            self.update_copy(hook, &self.copy_of(hook))?;
        }
        self.update_copy(&self.repo.git_dir.join("config"), &self.copies.join("config"))
    }

    /// Restores each hook and setting of the user's that now refers to one of fleet's worktrees.
    ///
    /// A hook or setting that the user never had stays, since workers may need it. It is removed
    /// once it refers to `leaving`, the worktree that is being removed.
    pub fn restore(&self, leaving: Option<&Path>) -> Result<()> {
        self.restore_hooks(leaving)?;
        self.restore_config(leaving)
    }

    fn update_copy(&self, file: &Path, copy: &Path) -> Result<()> {
        if !refers_to(file, self.worktrees) && files::fingerprint(file) != files::fingerprint(copy)
        {
            files::make_dir(&self.copies)?;
            files::copy(file, copy)?;
        }
        Ok(())
    }

    fn restore_hooks(&self, leaving: Option<&Path>) -> Result<()> {
        for hook in self.hooks().iter().filter(|hook| refers_to(hook, self.worktrees)) {
            let copy = self.copy_of(hook);
            if files::is_present(&copy) {
                files::copy(&copy, hook)?;
                // pre-commit keeps the hook that it replaced under this name.
                let legacy = hook.with_extension("legacy");
                if !files::is_present(&self.copy_of(&legacy))
                    && files::fingerprint(&legacy) == files::fingerprint(&copy)
                {
                    files::remove_tree(&legacy)?;
                }
            } else if leaving.is_some_and(|worktree| refers_to(hook, worktree)) {
                files::remove_tree(hook)?;
            }
        }
        Ok(())
    }

    /// Restores single values, so that other changes to the configuration stay.
    fn restore_config(&self, leaving: Option<&Path>) -> Result<()> {
        let file = self.repo.git_dir.join("config");
        let copy = self.copies.join("config");
        if !refers_to(&file, self.worktrees) {
            return Ok(());
        }
        let config = |file: &Path| {
            Git::at(&self.repo.env, &self.repo.git_dir, &["config", "--file"]).args([file])
        };
        for record in config(&file).args(["-z", "--list"]).records()? {
            let record = to_text(&record);
            let Some((key, value)) = record.split_once('\n') else { continue };
            if !mentions(value, self.worktrees) {
                continue;
            }
            let earlier =
                if copy.exists() { config(&copy).args(["--get", key]).answer()? } else { None };
            if let Some(earlier) = earlier {
                config(&file)
                    .args(["--fixed-value", "--replace-all", key, &earlier, value])
                    .run()?;
            } else if leaving.is_some_and(|worktree| mentions(value, worktree)) {
                config(&file).args(["--fixed-value", "--unset-all", key, value]).run()?;
            }
        }
        Ok(())
    }

    /// The files in the repository's `hooks` folder, without git's samples.
    pub(super) fn hooks(&self) -> Vec<PathBuf> {
        let mut hooks = files::children(&self.repo.git_dir.join("hooks"));
        hooks.retain(|hook| {
            !files::is_real_dir(hook) && hook.extension().is_none_or(|suffix| suffix != "sample")
        });
        hooks
    }

    fn copy_of(&self, hook: &Path) -> PathBuf {
        self.copies.join("hooks").join(hook.file_name().unwrap_or_default())
    }
}

/// Whether `file` is a symbolic link into `folder`, or its text mentions that folder.
fn refers_to(file: &Path, folder: &Path) -> bool {
    match fs::read_link(file) {
        Ok(target) => files::real_path(&file.with_file_name(target)).starts_with(folder),
        Err(_) => fs::read(file).is_ok_and(|bytes| mentions(&to_text(&bytes), folder)),
    }
}

/// Whether `text` has the path of `folder`. The text `/work/api-2` does not mention `/work/api`.
fn mentions(text: &str, folder: &Path) -> bool {
    let continues_name =
        |rest: &str| rest.starts_with(|c: char| c.is_alphanumeric() || "-_.".contains(c));
    text.split(&*folder.to_string_lossy()).skip(1).any(|rest| !continues_name(rest))
}
