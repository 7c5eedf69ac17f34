//! Sorts a worktree's ignored files into those that a tool can make again, such as `node_modules`,
//! and those that are worth keeping, such as `.env`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::error::{Code, Error, Result};
use crate::git::Checkout;

/// Files that mark their folder as made by a tool, for dependencies or a cache.
const TOOL_MARKS: [&str; 2] = ["pyvenv.cfg", "CACHEDIR.TAG"];

/// The patterns of the `disposable` setting, which name the files that can be made again.
pub struct Disposable(Gitignore);

impl Disposable {
    /// Compiles patterns that are written as lines of `.gitignore`.
    pub fn new(patterns: &[String]) -> Result<Self> {
        let mut builder = GitignoreBuilder::new("");
        let added =
            patterns.iter().try_for_each(|pattern| builder.add_line(None, pattern).map(drop));
        added.and_then(|()| builder.build()).map(Self).map_err(|error| {
            Error::new(Code::BadConfig, format!("a `disposable` pattern is wrong: {error}"))
                .caused_by(error)
                .hint("write it as a line of .gitignore")
        })
    }

    /// Whether a pattern matches the folder at `path`.
    pub fn has_folder(&self, path: &Path) -> bool {
        self.0.matched(path, true).is_ignore()
    }

    /// The outermost disposable folder that holds `path`, if there is any.
    pub fn outermost_folder<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        self.folders_above(path).last()
    }

    /// Returns those of the `ignored` paths that are not disposable.
    ///
    /// A path that no pattern matches is still disposable if it is in a disposable folder, such as
    /// `build`. A folder that holds tracked files does not count, because it is then a source
    /// folder.
    pub fn worth_keeping(&self, checkout: &Checkout, mut ignored: Vec<PathBuf>) -> Vec<PathBuf> {
        let mut cache = HashMap::new();
        let mut holds_source = |folder: &Path| {
            *cache
                .entry(folder.to_owned())
                .or_insert_with(|| checkout.tracks(folder).unwrap_or(true))
        };
        ignored.retain(|path| {
            let is_folder = checkout.path.join(path).symlink_metadata().is_ok_and(|it| it.is_dir());
            match self.0.matched(path.components().as_path(), is_folder) {
                Match::Ignore(_) => false,
                Match::Whitelist(_) => true,
                Match::None => self.folders_above(path).all(&mut holds_source),
            }
        });
        ignored
    }

    /// The disposable folders that hold `path`, innermost first.
    fn folders_above<'a>(&self, path: &'a Path) -> impl Iterator<Item = &'a Path> {
        path.ancestors().skip(1).filter(|folder| self.has_folder(folder))
    }
}

/// Whether `path`, or a folder of the worktree that holds it, has one of the `TOOL_MARKS`.
pub(super) fn is_made_by_tool(worktree: &Path, path: &Path) -> bool {
    path.ancestors()
        .filter(|dir| !dir.as_os_str().is_empty())
        .any(|dir| TOOL_MARKS.iter().any(|mark| worktree.join(dir).join(mark).exists()))
}
