//! The file by which a headless run is judged.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::error::{Code, Error, Result};

pub(super) struct Artifact {
    pub path: PathBuf,
    before: Option<Stamp>,
}

#[derive(PartialEq)]
struct Stamp {
    inode: u64,
    modified: (i64, i64),
    length: u64,
}

fn stamp(path: &Path) -> Option<Stamp> {
    let file = path.metadata().ok().filter(|it| it.is_file())?;
    Some(Stamp {
        inode: file.ino(),
        modified: (file.mtime(), file.mtime_nsec()),
        length: file.len(),
    })
}

impl Artifact {
    pub fn before_run(path: PathBuf) -> Result<Self> {
        if path.is_dir() {
            return Err(Error::new(
                Code::BadInput,
                format!("the artifact {} is a folder", path.display()),
            )
            .hint("name the file that the run has to write"));
        }
        Ok(Self { before: stamp(&path), path })
    }

    /// The folder that the agent has to be let into, if it is not below `cwd`.
    pub fn folder_outside(&self, cwd: &Path) -> Option<PathBuf> {
        self.path.parent()?.canonicalize().ok().filter(|folder| !folder.starts_with(cwd))
    }

    pub fn is_fresh(&self) -> bool {
        stamp(&self.path).is_some_and(|now| now.length > 0 && Some(now) != self.before)
    }

    pub fn what_is_wrong(&self) -> String {
        let fault = match stamp(&self.path) {
            None => "was not written",
            Some(Stamp { length: 0, .. }) => "is empty",
            Some(_) => "is stale: this run did not change it",
        };
        format!("the artifact {} {fault}", self.path.display())
    }
}
