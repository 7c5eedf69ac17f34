//! Copies the user's rules for agents into a new worktree, where git has not put them.
//!
//! An agent looks for a project's rules and hook scripts in the folder that it runs in. If a guard
//! script is missing there, the agent runs the command that the script would have blocked.

use std::path::{Path, PathBuf};

use fleet_model::Spec;
use fleet_process::Environment;

use crate::agents;
use crate::error::Result;
use crate::git::{Checkout, UserCheckout};
use crate::system::files;

/// How many levels of a folder of rules are copied. This ends a loop of symbolic links.
const DEEPEST: usize = 8;

/// Copies each such file of `source` that the task's worktree lacks, and returns whether there were
/// any. The copies are hidden from git where they can be, so that the worker does not commit them.
pub fn copy_guards(env: &Environment, spec: &Spec, source: &UserCheckout) -> Result<bool> {
    if source.is_bare {
        return Ok(false);
    }
    let mut copies = Vec::new();
    for folder in spec.dir.iter().cloned().chain([PathBuf::new()]) {
        for path in agents::guard_paths(&source.top.join(&folder), env) {
            add_files(&source.top, &folder.join(path), DEEPEST, &mut copies);
        }
    }
    copies.sort_by(|one, other| (one.parent(), one).cmp(&(other.parent(), other)));
    copies.dedup();
    // A link in the worktree could lead the copy out of it.
    let is_free = |path: &PathBuf| {
        let place = spec.worktree.join(path);
        let mut folders = path.ancestors().skip(1).map(|folder| spec.worktree.join(folder));
        !files::is_present(&place)
            && folders.all(|it| files::is_real_dir(&it) || !files::is_present(&it))
    };
    copies.retain(is_free);
    for path in &copies {
        files::copy(&files::real_path(&source.top.join(path)), &spec.worktree.join(path))?;
    }
    let checkout = Checkout::new(&spec.worktree, env);
    for in_folder in copies.chunk_by(|one, next| one.parent() == next.parent()) {
        checkout.ignore_copies(in_folder[0].parent().unwrap_or(Path::new("")), in_folder)?;
    }
    Ok(!copies.is_empty())
}

/// Adds the files at or below `path`, which is relative to `top`, to `found`.
fn add_files(top: &Path, path: &Path, depth: usize, found: &mut Vec<PathBuf>) {
    if top.join(path).is_file() {
        found.push(path.into());
    } else if depth > 0 {
        let children = files::children(&top.join(path));
        let names = children.iter().filter_map(|child| child.file_name());
        for name in names.filter(|name| *name != ".git") {
            add_files(top, &path.join(name), depth - 1, found);
        }
    }
}
