//! File locks, which the kernel releases however their holder ends.

use std::fs::{File, TryLockError};
use std::path::Path;

use super::files;
use crate::error::{IoContext, Result};

pub struct Lock {
    held: File,
}

impl Lock {
    pub fn acquire(path: &Path) -> Result<Self> {
        let file = open(path)?;
        file.lock().at("lock", path)?;
        Ok(Self { held: file })
    }

    /// Any number may hold this at once. See [`has_sharers`].
    pub fn acquire_shared(path: &Path) -> Result<Self> {
        let file = open(path)?;
        file.lock_shared().at("lock", path)?;
        Ok(Self { held: file })
    }

    /// A child process that is given this holds the lock too, for as long as it lives.
    pub fn share(&self) -> Result<File> {
        self.held.try_clone().cannot("share a lock")
    }

    pub fn try_acquire(path: &Path) -> Result<Option<Self>> {
        let file = open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self { held: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).at("lock", path),
        }
    }
}

pub fn is_held(path: &Path) -> Result<bool> {
    let Some(file) = files::optional(File::open(path)).at("open", path)? else { return Ok(false) };
    // Shared, so that two who look at once do not take each other for the holder.
    match file.try_lock_shared() {
        Ok(()) => Ok(false),
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(error)) => Err(error).at("lock", path),
    }
}

pub fn has_sharers(path: &Path) -> Result<bool> {
    Ok(Lock::try_acquire(path)?.is_none())
}

fn open(path: &Path) -> Result<File> {
    files::make_parent(path)?;
    File::options().create(true).append(true).open(path).at("open", path)
}
