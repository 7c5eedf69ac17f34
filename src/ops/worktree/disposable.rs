//! Sorts ignored files into those that can be made again and those that are kept.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::error::{Code, Error, Result};
use crate::git::Checkout;

pub struct Disposable(Gitignore);

impl Disposable {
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

    /// The first folder on the way to this path that is disposable.
    pub fn outermost_folder<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        path.ancestors().skip(1).filter(|folder| self.0.matched(folder, true).is_ignore()).last()
    }

    /// A file in a folder named `build` goes with the folder, unless the folder also holds source.
    pub fn worth_keeping(&self, checkout: &Checkout, mut ignored: Vec<PathBuf>) -> Vec<PathBuf> {
        let mut holds_source = HashMap::new();
        ignored.retain(|path| {
            let is_folder = checkout.path.join(path).symlink_metadata().is_ok_and(|it| it.is_dir());
            let own = self.0.matched(path.components().as_path(), is_folder);
            let mut folders =
                path.ancestors().skip(1).filter(|folder| self.0.matched(folder, true).is_ignore());
            let goes_with_folder = own.is_none()
                && folders.any(|folder| {
                    !*holds_source
                        .entry(folder.to_owned())
                        .or_insert_with(|| checkout.tracks(folder).unwrap_or(true))
                });
            !own.is_ignore() && !goes_with_folder
        });
        ignored
    }
}
