//! The artifact of `fleet exec --artifact`: a file that the run has to write in order to succeed.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::error::{Code, Error, Result};

/// The expected file, and how it was before the run, so that an old copy cannot pass for a result.
pub(super) struct Artifact {
    pub path: PathBuf,
    /// `None` if the file did not exist.
    before: Option<Stamp>,
}

/// The metadata that changes when a file is written or replaced.
#[derive(PartialEq)]
struct Stamp {
    inode: u64,
    /// Seconds and nanoseconds.
    modified: (i64, i64),
    length: u64,
}

/// Returns `None` unless `path` is a regular file.
fn stamp(path: &Path) -> Option<Stamp> {
    let file = path.metadata().ok().filter(|metadata| metadata.is_file())?;
    Some(Stamp {
        inode: file.ino(),
        modified: (file.mtime(), file.mtime_nsec()),
        length: file.len(),
    })
}

impl Artifact {
    /// Notes the file's present state. Call it before the agent starts.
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

    /// Returns the artifact's folder if that exists and is outside `cwd`, since the agent then
    /// needs permission to write there.
    pub fn folder_outside(&self, cwd: &Path) -> Option<PathBuf> {
        self.path.parent()?.canonicalize().ok().filter(|folder| !folder.starts_with(cwd))
    }

    /// Returns whether the file has been written since the run began, and is not empty.
    pub fn is_fresh(&self) -> bool {
        stamp(&self.path).is_some_and(|now| now.length > 0 && Some(now) != self.before)
    }

    /// Says why an artifact that is not fresh does not count.
    pub fn what_is_wrong(&self) -> String {
        let fault = match stamp(&self.path) {
            None => "was not written",
            Some(Stamp { length: 0, .. }) => "is empty",
            Some(_) => "is stale: this run did not change it",
        };
        format!("the artifact {} {fault}", self.path.display())
    }
}
