//! Which paths git ignores, and by whose rule.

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
    pub fn exclude_lines(&self) -> Vec<String> {
        let text = std::fs::read(self.git_dir.join("info/exclude")).unwrap_or_default();
        to_text(&text).lines().map(|line| line.trim().into()).collect()
    }
}

impl Checkout<'_> {
    pub fn ignored_among(&self, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
        ignored_among(self.git(&[]), paths)
    }

    /// Each of these paths that git ignores, with the source of the rule.
    pub fn ignore_sources(&self, paths: &[PathBuf]) -> Result<Vec<(PathBuf, IgnoreSource)>> {
        // Each answer is four records: the file with the rule, its line's number, the rule, and the path.
        let records = ask(self.git(&[]), &["--verbose"], paths)?;
        let source = |answer: &[Vec<u8>]| {
            let file = to_path(&answer[0]);
            let source = if file.ends_with("info/exclude") {
                IgnoreSource::ExcludeLine(to_text(&answer[2]))
            } else if file.is_relative() {
                IgnoreSource::Folder(file.parent().unwrap_or(&file).into())
            } else {
                IgnoreSource::Global
            };
            (as_asked(&answer[3]), source)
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

    pub fn ignored_among(&self, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
        ignored_among(self.git(&[]), paths)
    }
}

fn ignored_among(git: Git, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    Ok(ask(git, &[], paths)?.iter().map(|path| as_asked(path)).collect())
}

fn ask(git: Git, options: &[&str], paths: &[PathBuf]) -> Result<Vec<Vec<u8>>> {
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    // `./` keeps a leading colon from being read as pathspec magic.
    let asked = paths.iter().map(|path| Path::new(".").join(path));
    git.args(["check-ignore", "-z", "--stdin"]).args(options).input_paths(asked).records_if_any()
}

fn as_asked(path: &[u8]) -> PathBuf {
    to_path(path.strip_prefix(b"./").unwrap_or(path))
}
