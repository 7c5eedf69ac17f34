//! Keeps the user's hooks working: in a new worktree, and after a worktree has gone.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Checkout, Git, Repo, UserCheckout, to_text};
use crate::error::Result;
use crate::system::files;

impl UserCheckout {
    /// Whether the repository's own `hooks` folder has it.
    pub(super) fn has_usual_hook(&self, name: &str) -> bool {
        self.common_dir().join("hooks").join(name).exists()
    }
}

impl Checkout<'_> {
    pub(super) fn has_hook(&self, name: &str) -> Result<bool> {
        let hooks = self.git(&["rev-parse", "--git-path", "hooks"]).text()?;
        Ok(self.path.join(hooks).join(name).exists())
    }

    /// Git takes a relative `core.hooksPath` from each worktree, and managers such as husky fill that
    /// folder with files that git does not track. Without a copy of them, the hooks would be skipped.
    pub fn copy_hooks_from(&self, source: &UserCheckout) -> Result<()> {
        let folder =
            self.git(&["config", "--type=path", "core.hooksPath"]).answer()?.map(PathBuf::from);
        let is_inside = |dir: &PathBuf| {
            dir.is_relative() && dir.iter().all(|part| part != ".." && part != ".git")
        };
        let Some(folder) =
            folder.filter(is_inside).filter(|dir| !source.is_bare && dir.file_name().is_some())
        else {
            return Ok(());
        };
        let untracked = source
            .git(&["--literal-pathspecs", "ls-files", "-z", "--others", "--"])
            .args([&folder])
            .paths()?;
        let missing: Vec<_> = untracked
            .into_iter()
            .filter(|path| {
                !files::is_present(&self.path.join(path))
                    && !files::is_real_dir(&source.top.join(path))
            })
            .collect();
        for path in &missing {
            files::copy(&source.top.join(path), &self.path.join(path))?;
        }
        // A copy that git does not ignore could be committed.
        let ignore_file = self.path.join(&folder).join(".gitignore");
        if !missing.is_empty()
            && !files::is_present(&ignore_file)
            && self.ignored_among(&missing)?.len() < missing.len()
        {
            let names = missing.iter().filter_map(|path| path.strip_prefix(&folder).ok());
            let rules: String = names.map(|name| format!("/{}\n", name.display())).collect();
            files::replace(&ignore_file, &format!("/.gitignore\n{rules}"))?;
        }
        Ok(())
    }
}

/// The hooks and the configuration, which all of a repository's worktrees share. A tool that is run
/// in one worktree, such as `pre-commit install`, may write that worktree's path into them.
pub struct SharedSettings<'a> {
    pub repo: &'a Repo,
    /// Holds the last copy of each that named none of fleet's worktrees.
    pub copies: PathBuf,
    /// The folder that holds all of fleet's worktrees.
    pub worktrees: &'a Path,
}

impl SharedSettings<'_> {
    /// Notes the user's own hooks and configuration, before anything runs in a worktree.
    pub fn remember(&self) -> Result<()> {
        let (hooks, copies) = (self.hooks(), self.copies.join("hooks"));
        for copy in files::children(&copies) {
            if !hooks.iter().any(|hook| hook.file_name() == copy.file_name()) {
                files::remove_tree(&copy)?;
            }
        }
        let pairs = hooks.into_iter().map(|hook| (self.copy_of(&hook), hook));
        for (copy, file) in
            pairs.chain([(self.copies.join("config"), self.repo.git_dir.join("config"))])
        {
            if !names(&file, self.worktrees)
                && files::fingerprint(&file) != files::fingerprint(&copy)
            {
                files::make_dir(&self.copies)?;
                files::copy(&file, &copy)?;
            }
        }
        Ok(())
    }

    /// Gives back each hook and setting of the user's that now names one of fleet's worktrees. One
    /// that the user never had stays for the workers' sake, until the worktree that it names is `leaving`.
    pub fn mend(&self, leaving: Option<&Path>) -> Result<()> {
        for hook in self.hooks().iter().filter(|hook| names(hook, self.worktrees)) {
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
            } else if leaving.is_some_and(|worktree| names(hook, worktree)) {
                files::remove_tree(hook)?;
            }
        }
        self.mend_config(leaving)
    }

    fn mend_config(&self, leaving: Option<&Path>) -> Result<()> {
        let (file, copy) = (self.repo.git_dir.join("config"), self.copies.join("config"));
        if !names(&file, self.worktrees) {
            return Ok(());
        }
        let config = |file: &Path| {
            Git::at(&self.repo.env, &self.repo.git_dir, &["config", "--file"]).args([file])
        };
        for record in config(&file).args(["-z", "--list"]).records()? {
            let record = to_text(&record);
            let Some((key, value)) =
                record.split_once('\n').filter(|(_, value)| mentions(value, self.worktrees))
            else {
                continue;
            };
            let earlier =
                if copy.exists() { config(&copy).args(["--get", key]).answer()? } else { None };
            match earlier {
                Some(earlier) => config(&file)
                    .args(["--fixed-value", "--replace-all", key, &earlier, value])
                    .run()?,
                None if leaving.is_some_and(|worktree| mentions(value, worktree)) => {
                    config(&file).args(["--fixed-value", "--unset-all", key, value]).run()?
                }
                None => {}
            }
        }
        Ok(())
    }

    fn hooks(&self) -> Vec<PathBuf> {
        let mut hooks = files::children(&self.repo.git_dir.join("hooks"));
        hooks.retain(|hook| {
            !files::is_real_dir(hook) && hook.extension().is_none_or(|it| it != "sample")
        });
        hooks
    }

    fn copy_of(&self, hook: &Path) -> PathBuf {
        self.copies.join("hooks").join(hook.file_name().unwrap_or_default())
    }
}

/// Whether a link leads into the folder, or a file's text has its path.
fn names(file: &Path, folder: &Path) -> bool {
    match fs::read_link(file) {
        Ok(target) => files::real_path(&file.with_file_name(target)).starts_with(folder),
        Err(_) => fs::read(file).is_ok_and(|bytes| mentions(&to_text(&bytes), folder)),
    }
}

fn mentions(text: &str, folder: &Path) -> bool {
    let goes_on = |rest: &str| rest.starts_with(|c: char| c.is_alphanumeric() || "-_.".contains(c));
    text.split(&*folder.to_string_lossy()).skip(1).any(|rest| !goes_on(rest))
}
