//! File locks. The kernel releases a lock however its holder ends, so a lock is never stale, and a
//! held lock proves that its holder is alive.

use std::fs::{File, TryLockError};
use std::path::Path;

use super::files;
use crate::error::{IoContext, Result};

/// A lock on a file, which is released when this is dropped. Acquiring it creates the file if
/// needed.
pub struct Lock {
    file: File,
}

impl Lock {
    /// Takes the lock exclusively, and waits for as long as another holder has it.
    pub fn acquire(path: &Path) -> Result<Self> {
        let file = open(path)?;
        file.lock().at("lock", path)?;
        Ok(Self { file })
    }

    /// Takes the lock in a mode that any number of holders can have at once. See [`has_sharers`].
    pub fn acquire_shared(path: &Path) -> Result<Self> {
        let file = open(path)?;
        file.lock_shared().at("lock", path)?;
        Ok(Self { file })
    }

    /// Returns a second handle to the lock. A child process that inherits the handle keeps the lock
    /// held for as long as it lives.
    pub fn share(&self) -> Result<File> {
        self.file.try_clone().cannot("share a lock")
    }

    /// Takes the lock exclusively, without waiting. `None` if another holder has it.
    pub fn try_acquire(path: &Path) -> Result<Option<Self>> {
        let file = open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self { file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).at("lock", path),
        }
    }
}

/// Whether anyone holds the lock exclusively. This does not create the file.
pub fn is_held(path: &Path) -> Result<bool> {
    let Some(file) = files::none_if_missing(File::open(path)).at("open", path)? else {
        return Ok(false);
    };
    // The test takes a shared lock, so that two processes that test at once do not mistake each
    // other for the holder.
    match file.try_lock_shared() {
        Ok(()) => Ok(false),
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(error)) => Err(error).at("lock", path),
    }
}

/// Whether anyone holds the lock, even in shared mode.
pub fn has_sharers(path: &Path) -> Result<bool> {
    Ok(Lock::try_acquire(path)?.is_none())
}

fn open(path: &Path) -> Result<File> {
    files::make_parent(path)?;
    File::options().create(true).append(true).open(path).at("open", path)
}
