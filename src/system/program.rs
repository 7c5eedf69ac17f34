//! Where the fleet program is, for starting it again. An upgrade may replace it at any time.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::processes::OWNER_VARIABLE;
use crate::error::{Code, Error, Result};

/// The path that fleet was called by, and then its real path. A package manager keeps the first,
/// a link, and deletes the second when it installs another version.
#[expect(clippy::disallowed_methods, reason = "this is about the process itself")]
static PATHS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let real = std::env::current_exe().and_then(|path| path.canonicalize()).ok();
    let called = std::env::args_os().next().and_then(|name| which::which(name).ok());
    // A worker's own link to fleet is deleted with the worker.
    let is_workers =
        |path: &Path| std::env::var_os(OWNER_VARIABLE).is_some_and(|dir| path.starts_with(dir));
    let called = called.filter(|path| path.canonicalize().ok() == real && !is_workers(path));
    called.into_iter().chain(real).collect()
});

/// Has to be called at start-up: once the file is replaced, the system no longer says where it was.
pub fn remember_path() {
    LazyLock::force(&PATHS);
}

pub fn own_path() -> Result<PathBuf> {
    PATHS.iter().find(|path| path.exists()).cloned().ok_or_else(|| {
        Error::new(Code::MissingProgram, "the fleet program has been removed")
            .hint("install it again, then repeat the command")
    })
}
