//! Copies the user's rules for agents into a new worktree, where git has not put them.
//!
//! An agent looks for a project's rules and hook scripts in the folder that it runs in. If a guard
//! script is missing there, the agent runs the command that the script would have blocked.

use std::path::{Path, PathBuf};

use fleet_model::{Spec, add_new};
use fleet_process::Environment;

use super::create::worktree_source;
use crate::agents;
use crate::error::Result;
use crate::git::{Checkout, UserCheckout};
use crate::ops::context::Context;
use crate::system::files;

/// How many levels of a folder of rules are copied. This ends a loop of symbolic links.
const DEEPEST: usize = 8;

/// Copies each such file of `source` that the task's worktree lacks, and returns whether there were
/// any. The copies are hidden from git where they can be, so that the worker does not commit them.
pub fn copy_guards(env: &Environment, spec: &Spec, source: &UserCheckout) -> Result<bool> {
    let mut copies = guard_files(env, spec, source);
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

/// The files of `source` that are, or that belong to, the user's rules for agents.
fn guard_files(env: &Environment, spec: &Spec, source: &UserCheckout) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for folder in spec.dir.iter().cloned().chain([PathBuf::new()]).filter(|_| !source.is_bare) {
        for path in agents::guard_paths(&source.top.join(&folder), env) {
            add_files(&source.top, &folder.join(path), DEEPEST, &mut found);
        }
    }
    found.sort_by(|one, other| (one.parent(), one).cmp(&(other.parent(), other)));
    found.dedup();
    found
}

/// The files that a new worktree gets although git does not track them: the rules for agents, and those that
/// `.worktreeinclude` names. Any of them may hold a secret.
pub fn private_files(cx: &Context, spec: &Spec) -> Result<Vec<PathBuf>> {
    let source = worktree_source(cx)?;
    let mut paths = guard_files(cx.env(), spec, &source.checkout);
    paths.retain(|path| !source.checkout.tracks(path));
    add_new(&mut paths, source.files_to_include(&[])?);
    Ok(paths)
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
