//! Cargo takes two checkouts of one workspace for the same code, and tells what is stale by
//! timestamps alone. With one build folder for both, a check can run what was built from the other.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::system::files;
use fleet_process::Environment;

/// Each variable, and the key under `[build]` in Cargo's configuration that means the same.
const BUILD_FOLDERS: [(&str, &str); 3] = [
    ("CARGO_TARGET_DIR", "target-dir"),
    ("CARGO_BUILD_TARGET_DIR", "target-dir"),
    ("CARGO_BUILD_BUILD_DIR", "build-dir"),
];

/// Gives the worktree its own build folder, if the user has chosen a shared one.
pub fn separate_build_folder(env: &mut Environment, worktree: &Path, store: &Path) {
    let variable = |name: &str| env.get(OsStr::new(name)).map(PathBuf::from);
    let cargo_home = variable("CARGO_HOME").or(variable("HOME").map(|home| home.join(".cargo")));
    let settings =
        cargo_home.and_then(|home| files::read_text(&home.join("config.toml"), 1 << 20).ok());
    let settings: toml::Table = settings.and_then(|text| text.parse().ok()).unwrap_or_default();
    let is_shared = |(name, key): &(&str, &str)| match variable(name) {
        Some(folder) => folder.is_absolute() && !folder.starts_with(worktree),
        None => settings.get("build").and_then(|build| build.get(key)).is_some(),
    };
    for (name, key) in BUILD_FOLDERS.into_iter().filter(is_shared).collect::<Vec<_>>() {
        env.insert(name.into(), store.join("cargo").join(key).into());
    }
}
