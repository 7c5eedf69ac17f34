//! Asks git which paths it ignores, and which file has the rule for each.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Checkout, Git, Repo, UserCheckout, to_path, to_text};
use crate::error::Result;

/// Where the rule is that makes git ignore a path.
pub enum IgnoreSource {
    /// A `.gitignore` in this folder of the worktree.
    Folder(PathBuf),
    /// This line of the repository's `info/exclude`.
    ExcludeLine(String),
    /// The user's global list.
    Global,
}

impl Repo {
    /// The text of the user's global ignore file. Empty if there is none.
    pub fn global_ignore_rules(&self) -> Result<String> {
        let configured = self.git(&["config", "--type=path", "core.excludesFile"]).answer()?;
        let config_home = self.env.var("XDG_CONFIG_HOME").filter(|dir| !dir.is_empty());
        let default = Path::new(config_home.unwrap_or("~/.config".as_ref())).join("git/ignore");
        let file = configured.map_or_else(|| self.env.expand_home(&default), PathBuf::from);
        Ok(String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into())
    }

    /// The trimmed lines of the repository's `info/exclude`. Empty if that cannot be read.
    pub fn exclude_lines(&self) -> Vec<String> {
        let text = fs::read(self.git_dir.join("info/exclude")).unwrap_or_default();
        to_text(&text).lines().map(|line| line.trim().into()).collect()
    }
}

impl Checkout<'_> {
    /// Those of `paths` that git ignores in this worktree.
    pub fn ignored_among(&self, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
        ignored_among(self.git(&[]), paths)
    }

    /// Each of these paths that git ignores, with the source of the rule.
    pub fn ignore_sources(&self, paths: &[PathBuf]) -> Result<Vec<(PathBuf, IgnoreSource)>> {
        // Each answer is four records: the rule's file, its line number, the rule, and the path.
        let records = check_ignore(self.git(&[]), &["--verbose"], paths)?;
        let source = |answer: &[Vec<u8>]| {
            let file = to_path(&answer[0]);
            let source = if file.ends_with("info/exclude") {
                IgnoreSource::ExcludeLine(to_text(&answer[2]))
            } else if file.is_relative() {
                IgnoreSource::Folder(file.parent().unwrap_or(&file).into())
            } else {
                IgnoreSource::Global
            };
            (without_dot_prefix(&answer[3]), source)
        };
        Ok(records.chunks_exact(4).map(source).collect())
    }
}

impl UserCheckout {
    /// The ignored files, without those in folders that are ignored as a whole.
    pub fn ignored_files(&self) -> Result<Vec<PathBuf>> {
        let list = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        let mut paths = if self.is_bare { Vec::new() } else { self.git(&list).paths()? };
        paths.retain(|path| self.top.join(path).is_file());
        Ok(paths)
    }

    /// Those of `paths` that git ignores in this checkout.
    pub fn ignored_among(&self, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
        ignored_among(self.git(&[]), paths)
    }
}

fn ignored_among(git: Git, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    Ok(check_ignore(git, &[], paths)?.iter().map(|path| without_dot_prefix(path)).collect())
}

/// Runs `git check-ignore` on `paths`, and returns the records of its output.
fn check_ignore(git: Git, options: &[&str], paths: &[PathBuf]) -> Result<Vec<Vec<u8>>> {
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    // `./` keeps a leading colon from being read as pathspec magic.
    let prefixed = paths.iter().map(|path| Path::new(".").join(path));
    git.args(["check-ignore", "-z", "--stdin"]).args(options).input_paths(prefixed).records_if_any()
}

/// Removes the `./` that [`check_ignore`] added to a path.
fn without_dot_prefix(path: &[u8]) -> PathBuf {
    to_path(path.strip_prefix(b"./").unwrap_or(path))
}
