//! Points the caller's environment at a worktree, wherever it pointed at one of the user's
//! checkouts.
//!
//! Without this, a check in a worktree would run the checkout's code: through `PATH`, `PYTHONPATH`,
//! an editable install in the active virtual environment, or a link that `npm link` made.
//!
//! `paths` decides where a single path should lead. `python`, `links` and `cargo` handle the cases
//! in which rewriting a variable is not enough.

mod cargo;
mod links;
mod paths;
mod python;

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use fleet_process::Environment;
pub use paths::Relocation;
use paths::{Destination, Usage};

use crate::agents;
use crate::error::{IoContext, Result};

/// The variables that are never rewritten, even if they point into a checkout. They say who the
/// user is, and where programs keep their state. The built-in agents add prefixes of their own.
const FIXED_NAMES: [&str; 6] = ["HOME", "TMPDIR", "SHELL", "GNUPGHOME", "PWD", "_"];
const FIXED_PREFIXES: [&str; 7] = ["FLEET_", "XDG_", "GIT_", "GH_", "SSH_", "TMUX", "HERDR_"];
const LARGEST_REWRITTEN_FILE: u64 = 1 << 20;

impl Relocation {
    /// Returns `env` rewritten for the worktree. `store` is a folder for the files that this has to
    /// generate, and belongs to this worktree alone.
    pub fn environment(&self, mut env: Environment, store: &Path) -> Result<Environment> {
        let overlays = python::overlays(self, &env, store)?;
        for (name, value) in env.iter_mut().filter(|(name, _)| !is_fixed(name)) {
            let Some(text) = value.to_str().filter(|text| text.contains('/')) else { continue };
            let usage = if name.as_encoded_bytes().ends_with(b"PATH") {
                Usage::Search
            } else {
                Usage::Plain
            };
            let entries =
                text.split(':').flat_map(|entry| self.relocate_entry(entry, usage, &overlays));
            *value = entries.collect::<Vec<_>>().join(":").into();
        }
        for overlay in &overlays {
            overlay.put_on_path(&mut env);
        }
        links::redirect(self, &mut env, store)?;
        cargo::separate_build_folder(&mut env, &self.worktree, store);
        Ok(env)
    }

    /// The entries that replace one entry of a colon-separated variable.
    fn relocate_entry(
        &self,
        entry: &str,
        usage: Usage,
        overlays: &[python::Overlay],
    ) -> Vec<String> {
        let path = Path::new(entry);
        let is_one_path = path.is_absolute() && (path.exists() || !entry.contains(' '));
        if !is_one_path {
            return vec![self.relocate_text(entry, usage)];
        }
        let to_text = |path: PathBuf| path.to_string_lossy().into_owned();
        let in_overlay = overlays.iter().find_map(|overlay| overlay.equivalent_of(path));
        let fallback = in_overlay.map_or(entry.into(), to_text);
        match self.destination(path, usage) {
            Destination::Moved(moved) => vec![to_text(moved)],
            // Set-up may yet install the worktree's own copy, which then comes first.
            Destination::Dependency(own) if usage == Usage::Search => vec![to_text(own), fallback],
            Destination::Dependency(own) if own.exists() => vec![to_text(own)],
            Destination::Dependency(_) | Destination::Unchanged => vec![fallback],
        }
    }

    /// Rewrites the files and links that were copied from a checkout and still refer to it, such as
    /// a virtual environment's scripts. `paths` are relative to the worktree.
    pub fn relocate_copied_files(&self, paths: &[PathBuf]) -> Result<()> {
        for path in paths {
            let file = self.worktree.join(path);
            if let Ok(target) = fs::read_link(&file) {
                if let Some(moved) = self.moved(&target, Usage::Plain) {
                    fs::remove_file(&file)
                        .and_then(|()| symlink(moved, &file))
                        .at("link", &file)?;
                }
            } else if let Some(usage) = usage_of_paths_in(path)
                && let Some(text) = small_text(&file)
                && let relocated = self.relocate_text(&text, usage)
                && relocated != text
            {
                fs::write(&file, relocated).at("write", &file)?;
            }
        }
        Ok(())
    }
}

/// Whether a command may have installed Python packages into `store`, and so outside its worktree.
pub fn has_python_overlay(store: &Path) -> bool {
    store.join(python::FOLDER).exists()
}

/// The folder in `store` that holds build output, if the worktree has needed one.
pub fn build_folder(store: &Path) -> PathBuf {
    store.join(cargo::FOLDER)
}

fn is_fixed(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    let mut prefixes = FIXED_PREFIXES.into_iter().chain(agents::variable_prefixes());
    FIXED_NAMES.contains(&&*name) || prefixes.any(|prefix| name.starts_with(prefix))
}

/// How the paths inside this file are used. `None` for a kind of file that tools do not write paths
/// into.
fn usage_of_paths_in(path: &Path) -> Option<Usage> {
    let is_in = |folder: &str| path.parent().is_some_and(|parent| parent.ends_with(folder));
    if is_in("site-packages") || is_in("bin") || is_in(".bin") {
        return Some(Usage::Search);
    }
    path.file_name()?.as_encoded_bytes().starts_with(b".env").then_some(Usage::Plain)
}

/// The text of a regular file. `None` if the file is missing, too large or not UTF-8.
fn small_text(file: &Path) -> Option<String> {
    let metadata = fs::metadata(file).ok()?;
    if !metadata.is_file() || metadata.len() > LARGEST_REWRITTEN_FILE {
        return None;
    }
    fs::read_to_string(file).ok()
}

/// The folders in a colon-separated variable. Empty if the variable is not set.
fn search_path(env: &Environment, name: &str) -> Vec<PathBuf> {
    env.get(OsStr::new(name))
        .map(|value| std::env::split_paths(value).collect())
        .unwrap_or_default()
}

fn set_search_path(env: &mut Environment, name: &str, folders: Vec<PathBuf>) {
    let folders: Vec<OsString> = folders.into_iter().map(Into::into).collect();
    env.insert(name.into(), folders.join(OsStr::new(":")));
}
