//! Gives a worktree its own Cargo build folder.
//!
//! Cargo treats two checkouts of one workspace as the same code, and finds stale output by
//! timestamps alone. If both share a build folder, a check can run what was built from the other
//! checkout.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use fleet_process::Environment;

use crate::system::files;

/// The folder of a store that holds the build folders.
pub const FOLDER: &str = "cargo";

/// Each variable, and the key under `[build]` in Cargo's configuration that means the same.
const BUILD_FOLDERS: [(&str, &str); 3] = [
    ("CARGO_TARGET_DIR", "target-dir"),
    ("CARGO_BUILD_TARGET_DIR", "target-dir"),
    ("CARGO_BUILD_BUILD_DIR", "build-dir"),
];

/// Sets a build folder inside `store`, if the user's variables or Cargo configuration name a shared
/// build folder.
pub fn separate_build_folder(env: &mut Environment, worktree: &Path, store: &Path) {
    let variable = |name: &str| env.get(OsStr::new(name)).map(PathBuf::from);
    let cargo_home = variable("CARGO_HOME").or(variable("HOME").map(|home| home.join(".cargo")));
    let config =
        cargo_home.and_then(|home| files::read_text(&home.join("config.toml"), 1 << 20).ok());
    let config: toml::Table = config.and_then(|text| text.parse().ok()).unwrap_or_default();
    let is_shared = |(name, key): &(&str, &str)| match variable(name) {
        Some(folder) => folder.is_absolute() && !folder.starts_with(worktree),
        None => config.get("build").and_then(|build| build.get(key)).is_some(),
    };
    for (name, key) in BUILD_FOLDERS.into_iter().filter(is_shared).collect::<Vec<_>>() {
        env.insert(name.into(), store.join(FOLDER).join(key).into());
    }
}
