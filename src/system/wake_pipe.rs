//! Lets one process wake another. The sleeper listens on a named pipe, and the waker writes a byte
//! to it. The byte carries no message: the sleeper looks for itself at what has changed.
//!
//! A named pipe is used because a socket's path has a length limit, and inotify has a quota.

use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::event::PollFlags;

use super::{await_ready, files};
use crate::error::{IoContext, Result};

/// The extension of a pipe that is being created, and may not have its listener yet.
const UNFINISHED_EXTENSION: &str = "new";

/// The listening end of a wake pipe. Dropping it removes the pipe.
pub struct WakePipe {
    path: PathBuf,
    pipe: File,
}

impl WakePipe {
    /// Creates a pipe at `path`, and starts to listen.
    pub fn create(path: PathBuf) -> Result<Self> {
        // The pipe gets its real name only once it is open. Before that, `wake_all` would take it
        // for the pipe of a dead process and remove it.
        let unfinished = path.with_extension(UNFINISHED_EXTENSION);
        let pipe = make_pipe(&unfinished)?;
        fs::rename(&unfinished, &path).at("create", &path)?;
        Ok(Self { path, pipe })
    }

    /// Sleeps until woken, or until the timeout passes. Returns whether there was a wake-up, which
    /// includes any that came since the last call.
    pub fn wait(&self, timeout: Option<Duration>) -> bool {
        await_ready(&self.pipe, PollFlags::IN, timeout);
        let mut was_woken = false;
        while (&self.pipe).read(&mut [0; 256]).is_ok_and(|count| count > 0) {
            was_woken = true;
        }
        was_woken
    }

    /// Makes `signal` wake this pipe's listener, in place of the signal's default action.
    pub fn wake_on_signal(&self, signal: i32) -> Result<()> {
        let registered = self
            .pipe
            .try_clone()
            .and_then(|pipe| signal_hook::low_level::pipe::register(signal, pipe));
        registered.map(drop).cannot("handle signals")
    }

    /// Wakes the listener from another thread of its own process.
    pub fn wake(&self) {
        let _ = (&self.pipe).write(&[0]);
    }
}

impl Drop for WakePipe {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// Makes a named pipe that only this user can open, and opens both of its ends without blocking.
pub fn make_pipe(path: &Path) -> Result<File> {
    let name = CString::new(path.as_os_str().as_encoded_bytes()).at("create", path)?;
    // SAFETY: `name` is a valid C string. rustix has no mkfifo on macOS.
    if unsafe { libc::mkfifo(name.as_ptr(), 0o600) } != 0 {
        return Err(io::Error::last_os_error()).at("create", path);
    }
    File::options()
        .read(true)
        .write(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(path)
        .at("open", path)
}

/// Wakes the process that listens at `path`. Fails with `ENXIO` if the pipe has no listener.
pub fn wake(path: &Path) -> io::Result<()> {
    let mut pipe = File::options().write(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    // If the pipe is full, a wake-up is already pending.
    let _ = pipe.write(&[0]);
    Ok(())
}

/// Wakes the listener of every pipe in `dir`, and removes the pipes of processes that were killed.
pub fn wake_all(dir: &Path) {
    for path in files::children(dir) {
        if path.extension().is_some_and(|extension| extension == UNFINISHED_EXTENSION) {
            continue;
        }
        if wake(&path).is_err_and(|error| error.raw_os_error() == Some(libc::ENXIO)) {
            let _ = fs::remove_file(path);
        }
    }
}
