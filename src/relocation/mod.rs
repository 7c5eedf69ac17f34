//! Points the caller's environment at a worktree, wherever it pointed at one of the user's checkouts.
//!
//! Without this, a check in a worktree would run the checkout's code: through `PATH`, `PYTHONPATH`,
//! an editable install in the active virtual environment, or a link that `npm link` made.

mod cargo;
mod links;
mod paths;
mod python;

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{IoContext, Result};
use fleet_process::Environment;
pub use paths::Relocation;
use paths::{Destination, Usage};

/// These say who the user is and where programs keep their state, so they stay even inside a checkout.
const FIXED_NAMES: [&str; 6] = ["HOME", "TMPDIR", "SHELL", "GNUPGHOME", "PWD", "_"];
const FIXED_PREFIXES: [&str; 9] =
    ["FLEET_", "XDG_", "GIT_", "GH_", "SSH_", "TMUX", "HERDR_", "CLAUDE_", "CODEX_"];
const LARGEST_REWRITTEN_FILE: u64 = 1 << 20;

impl Relocation {
    /// `store` is a folder for what has to be generated, which belongs to this worktree alone.
    pub fn environment(&self, mut env: Environment, store: &Path) -> Result<Environment> {
        let overlays = python::overlays(self, &env, store)?;
        for (name, value) in env.iter_mut().filter(|(name, _)| !is_fixed(name)) {
            let Some(text) = value.to_str().filter(|text| text.contains('/')) else { continue };
            let usage = if name.as_encoded_bytes().ends_with(b"PATH") {
                Usage::Search
            } else {
                Usage::Plain
            };
            let entries = text.split(':').flat_map(|entry| self.entry(entry, usage, &overlays));
            *value = entries.collect::<Vec<_>>().join(":").into();
        }
        overlays.iter().for_each(|overlay| overlay.put_on_path(&mut env));
        links::redirect(self, &mut env, store)?;
        cargo::separate_build_folder(&mut env, &self.to, store);
        Ok(env)
    }

    /// What stands for one of a variable's entries between colons.
    fn entry(&self, entry: &str, usage: Usage, overlays: &[python::Overlay]) -> Vec<String> {
        let (path, shown) = (Path::new(entry), |path: PathBuf| path.to_string_lossy().into_owned());
        let in_overlay = overlays.iter().find_map(|overlay| overlay.stand_in_for(path)).map(shown);
        let is_one_path = path.is_absolute() && (path.exists() || !entry.contains(' '));
        match self.destination(path, usage) {
            _ if !is_one_path => vec![self.text(entry, usage)],
            Destination::Moved(moved) => vec![shown(moved)],
            // Set-up may yet install the worktree's own copy, which then comes first.
            Destination::Dependency(own) if usage == Usage::Search => {
                vec![shown(own), in_overlay.unwrap_or(entry.into())]
            }
            Destination::Dependency(own) if own.exists() => vec![shown(own)],
            Destination::Dependency(_) | Destination::Unchanged => {
                vec![in_overlay.unwrap_or(entry.into())]
            }
        }
    }

    /// Mends files that were copied from a checkout and still name it, such as a virtual
    /// environment's scripts. The paths start at the worktree.
    pub fn copied_files(&self, paths: &[PathBuf]) -> Result<()> {
        for path in paths {
            let file = self.to.join(path);
            if let Ok(target) = fs::read_link(&file) {
                if let Some(moved) = self.moved(&target, Usage::Plain) {
                    fs::remove_file(&file)
                        .and_then(|()| std::os::unix::fs::symlink(moved, &file))
                        .at("link", &file)?;
                }
            } else if let Some(usage) = usage_of_paths_in(path)
                && let Some(text) = small_text(&file)
                && let relocated = self.text(&text, usage)
                && relocated != text
            {
                fs::write(&file, relocated).at("write", &file)?;
            }
        }
        Ok(())
    }
}

fn is_fixed(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    FIXED_NAMES.contains(&&*name) || FIXED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// `None` for a kind of file that tools do not write paths into.
fn usage_of_paths_in(path: &Path) -> Option<Usage> {
    let is_in = |folder: &str| path.parent().is_some_and(|parent| parent.ends_with(folder));
    if is_in("site-packages") || is_in("bin") || is_in(".bin") {
        return Some(Usage::Search);
    }
    path.file_name()?.as_encoded_bytes().starts_with(b".env").then_some(Usage::Plain)
}

fn small_text(file: &Path) -> Option<String> {
    let is_small =
        fs::metadata(file).is_ok_and(|it| it.is_file() && it.len() <= LARGEST_REWRITTEN_FILE);
    is_small.then(|| fs::read_to_string(file).ok()).flatten()
}

fn search_path(env: &Environment, name: &str) -> Vec<PathBuf> {
    env.get(OsStr::new(name))
        .map(|value| std::env::split_paths(value).collect())
        .unwrap_or_default()
}

fn set_search_path(env: &mut Environment, name: &str, folders: Vec<PathBuf>) {
    let folders: Vec<OsString> = folders.into_iter().map(Into::into).collect();
    env.insert(name.into(), folders.join(OsStr::new(":")));
}
