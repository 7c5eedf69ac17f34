//! Follows the symbolic links between a project's folders, through which a test has a second path.

use std::path::{Component, Path, PathBuf};

use super::{Work, folder_of};
use crate::error::Result;

/// The base's links that lead to somewhere in the repository, each with its target.
pub struct Links(Vec<(PathBuf, PathBuf)>);

impl Links {
    pub fn of(work: Work) -> Result<Self> {
        let links = work.base.entries().iter().filter(|(_, entry)| entry.is_link());
        let paths: Vec<_> = links.map(|(path, _)| path.as_path()).collect();
        work.base.preload(&paths)?;
        let mut links = Vec::new();
        for path in paths {
            let target = work.base.text(path)?.and_then(|text| join(folder_of(path), &text));
            // A link to a folder above itself would give every file there a second path.
            links.extend(target.filter(|it| !path.starts_with(it)).map(|it| (path.into(), it)));
        }
        Ok(Self(links))
    }

    /// The path with a link among its folders replaced by that link's target.
    pub fn resolve(&self, path: PathBuf) -> PathBuf {
        let mut through = self.0.iter().filter(|(link, _)| *link != path);
        let real =
            through.find_map(|(link, target)| Some(target.join(path.strip_prefix(link).ok()?)));
        real.unwrap_or(path)
    }

    /// The other paths by which links lead to this file.
    pub fn aliases<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = PathBuf> {
        let alias =
            |(link, target): &(PathBuf, PathBuf)| Some(link.join(path.strip_prefix(target).ok()?));
        self.0.iter().filter_map(alias).map(|path| path.components().collect())
    }
}

/// Resolves `word` from `dir`. `None` if it leads out of the repository.
pub fn join(dir: &Path, word: &str) -> Option<PathBuf> {
    let mut path = dir.to_owned();
    for part in Path::new(word).components() {
        match part {
            Component::Normal(name) => path.push(name),
            Component::ParentDir if path.pop() => {}
            Component::CurDir => {}
            _ => return None,
        }
    }
    Some(path)
}
