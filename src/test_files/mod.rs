//! Finds a project's test files, says how a task has changed them, and puts one commit's tests on
//! another commit's code. Nothing here runs git or a check.
//!
//! A test file is any file that decides whether the checks pass, other than the code that they
//! test: a test, a fixture, a runner's settings, or a script or recipe that a check reaches.
//! `conventions` knows such files by name, and `reach` finds them by following the checks. Some
//! files hold both code and tests, and `mixed` takes those apart.

mod changes;
mod conventions;
mod doctests;
mod lines;
mod links;
mod make;
mod manifests;
mod mixed;
mod reach;
mod rust;
mod shell;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use changes::{TestChange, find_changes, replacement};
pub use conventions::Conventions;

use crate::error::Result;
use crate::git::TreeEntry;

/// The files of one commit.
pub trait Snapshot {
    /// Every file, by its path from the repository's root.
    fn entries(&self) -> &BTreeMap<PathBuf, TreeEntry>;

    /// A file's text, or a symbolic link's target. `None` if there is no such file, or if it is not
    /// text of a size that fleet reads.
    fn text(&self, path: &Path) -> Result<Option<String>>;

    /// Reads these files together, which is much quicker than asking for the text of each.
    fn preload(&self, paths: &[&Path]) -> Result<()>;
}

/// The two commits that a task's work lies between.
#[derive(Clone, Copy)]
pub struct Work<'a> {
    pub base: &'a dyn Snapshot,
    pub head: &'a dyn Snapshot,
}

impl<'a> Work<'a> {
    /// The paths that the work adds, changes or deletes, in order.
    pub fn changed_paths(self) -> Vec<&'a Path> {
        let (base, head) = (self.base.entries(), self.head.entries());
        let mut paths: Vec<_> =
            self.paths_in(Path::new("")).filter(|it| base.get(*it) != head.get(*it)).collect();
        paths.sort();
        paths
    }

    /// Each path at or below `dir` that either commit has, once.
    fn paths_in(self, dir: &Path) -> impl Iterator<Item = &'a Path> {
        let below = |commit: &'a dyn Snapshot| {
            let from_dir = commit.entries().range(dir.to_owned()..);
            from_dir.map(|(path, _)| path.as_path()).take_while(move |path| path.starts_with(dir))
        };
        below(self.base)
            .chain(below(self.head).filter(move |it| !self.base.entries().contains_key(*it)))
    }

    fn preload(self, paths: &[&Path]) -> Result<()> {
        self.base.preload(paths).and(self.head.preload(paths))
    }

    fn has(self, path: &Path) -> bool {
        self.base.entries().contains_key(path) || self.head.entries().contains_key(path)
    }

    /// The file's text at the base and at the head, without a repetition.
    fn versions(self, path: &Path) -> Result<Vec<String>> {
        let mut versions: Vec<_> =
            [self.base.text(path)?, self.head.text(path)?].into_iter().flatten().collect();
        versions.dedup();
        Ok(versions)
    }
}

/// What a test file does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// Holds tests, or their data. An added line usually only tests more.
    Test,
    /// Runs tests or other checks. An added line can change its result.
    Script,
    /// A Makefile or a justfile, of which only some recipes may be checks.
    Recipes,
    /// Tells a runner what to run. A new file of this kind takes effect by itself.
    Settings,
}

fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

fn extension(path: &Path) -> &str {
    path.extension().and_then(|name| name.to_str()).unwrap_or_default()
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}
