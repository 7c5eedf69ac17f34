//! Wakes a sleeping process. A bell is a named pipe: unlike a socket it has no limit on its
//! path, and unlike inotify it has no quota.

use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::event::PollFlags;

use crate::error::{IoContext, Result};

const UNFINISHED: &str = "new";

pub struct WakePipe {
    path: PathBuf,
    pipe: File,
}

impl WakePipe {
    pub fn create(path: PathBuf) -> Result<Self> {
        // It takes its name only once it has a listener, or it would be cleared away as dead.
        let unfinished = path.with_extension(UNFINISHED);
        let pipe = make_pipe(&unfinished)?;
        fs::rename(&unfinished, &path).at("create", &path)?;
        Ok(Self { path, pipe })
    }

    /// Whether it was rung, since the last call or within the timeout.
    pub fn wait(&self, timeout: Option<Duration>) -> bool {
        super::await_ready(&self.pipe, PollFlags::IN, timeout);
        let mut rung = false;
        while (&self.pipe).read(&mut [0; 256]).is_ok_and(|count| count > 0) {
            rung = true;
        }
        rung
    }

    pub fn wake_on_signal(&self, signal: i32) -> Result<()> {
        let registered = self
            .pipe
            .try_clone()
            .and_then(|pipe| signal_hook::low_level::pipe::register(signal, pipe));
        registered.map(drop).cannot("handle signals")
    }

    /// For another thread of the listener's own process.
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

pub fn ring(path: &Path) -> io::Result<()> {
    let mut pipe = File::options().write(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    // A full pipe has been rung already.
    let _ = pipe.write(&[0]);
    Ok(())
}

/// Rings every bell in a folder, and removes those of killed processes.
pub fn wake_all(dir: &Path) {
    for path in super::files::children(dir) {
        let finished = path.extension().is_none_or(|extension| extension != UNFINISHED);
        if finished && ring(&path).is_err_and(|error| error.raw_os_error() == Some(libc::ENXIO)) {
            let _ = fs::remove_file(path);
        }
    }
}
