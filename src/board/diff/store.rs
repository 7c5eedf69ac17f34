//! Keeps a task's unsent comments in a file, so that they outlive the board and are shared by all
//! open boards.

use std::{fs, io};

use super::comments::{Change, Comment};
use crate::error::{IoContext, Result};
use crate::home::TaskDir;
use crate::system::files;
use crate::system::lock::Lock;

pub fn load(dir: &TaskDir) -> Result<Vec<Comment>> {
    let path = dir.comments();
    match files::none_if_missing(fs::read(&path)).at("read", &path)? {
        Some(json) => serde_json::from_slice(&json).map_err(io::Error::other).at("read", &path),
        None => Ok(Vec::new()),
    }
}

/// Applies the change to what the file holds now, and returns the result.
pub fn apply(dir: &TaskDir, Change { remove, add }: Change) -> Result<Vec<Comment>> {
    let path = dir.comments();
    let _lock = Lock::acquire(&path.with_extension("lock"))?;
    let mut comments = load(dir)?;
    comments.retain(|comment| !remove.contains(comment));
    comments.extend(add);
    let json = serde_json::to_string(&comments).map_err(io::Error::other).at("write", &path)?;
    let staged = path.with_extension("new");
    files::write_durably(&staged, &json)?;
    fs::rename(&staged, &path).at("write", &path)?;
    Ok(comments)
}
