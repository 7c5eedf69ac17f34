//! Finds the path of the fleet program, so that fleet can start hosts, hooks and notifiers. An
//! upgrade may replace or delete the file while this process is running.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::processes::OWNER_VARIABLE;
use crate::error::{Code, Error, Result};

/// The paths to try, best first: the path that fleet was called by, and then its real path. When a
/// package manager installs another version, it keeps the first, which is a link, and deletes the
/// second.
#[expect(clippy::disallowed_methods, reason = "this is about the process itself")]
static PATHS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let real = std::env::current_exe().and_then(|path| path.canonicalize()).ok();
    let called = std::env::args_os().next().and_then(|name| which::which(name).ok());
    // A worker has a link to fleet in its own folder. That link is deleted with the worker, so it
    // is not used.
    let is_workers_link =
        |path: &Path| std::env::var_os(OWNER_VARIABLE).is_some_and(|dir| path.starts_with(dir));
    let called = called.filter(|path| path.canonicalize().ok() == real && !is_workers_link(path));
    called.into_iter().chain(real).collect()
});

/// Looks up the program's paths. Call this at start-up, because once the file has been replaced,
/// the system no longer says where it was.
pub fn remember_path() {
    LazyLock::force(&PATHS);
}

/// A path at which the fleet program exists now. After an upgrade, it may be a newer version.
pub fn own_path() -> Result<PathBuf> {
    PATHS.iter().find(|path| path.exists()).cloned().ok_or_else(|| {
        Error::new(Code::MissingProgram, "the fleet program has been removed")
            .hint("install it again, then repeat the command")
    })
}
