//! Redirects the symbolic links that lead from a folder on `PATH` or `NODE_PATH` into a checkout,
//! such as those that `npm link` and workspaces make.
//!
//! The user's own folders are never changed. Each folder with such links gets a substitute, whose
//! entries lead to the worktree.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use fleet_model::text::{digest, shell_words};
use fleet_process::Environment;

use super::paths::{Destination, Relocation, Usage};
use super::{search_path, set_search_path};
use crate::error::{IoContext, Result};
use crate::system::files;

/// The folders that are not searched for links. They are large, and only the system's package
/// manager writes to them.
const SYSTEM_FOLDERS: [&str; 4] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin"];
/// This program is never redirected. A worker must reach the fleet that runs it, even when the
/// project is fleet itself.
const OWN_PROGRAM: &str = "fleet";

/// Creates the substitute folders in `store`, and puts them on `PATH` and `NODE_PATH`.
pub fn redirect(relocation: &Relocation, env: &mut Environment, store: &Path) -> Result<()> {
    redirect_programs(relocation, env, store)?;
    redirect_node_packages(relocation, env, store)
}

/// Puts a substitute before each folder on `PATH` that links to programs in a checkout.
fn redirect_programs(relocation: &Relocation, env: &mut Environment, store: &Path) -> Result<()> {
    let mut path = Vec::new();
    for folder in search_path(env, "PATH") {
        let is_system = SYSTEM_FOLDERS.iter().any(|system| folder == Path::new(system));
        if folder.is_relative() || is_system {
            path.push(folder);
            continue;
        }
        let mut programs = redirected(relocation, &folder, links_in(&folder));
        programs.retain(|(name, _)| name != Path::new(OWN_PROGRAM));
        let substitute = substitute_for(&folder, store);
        // Each substitute is a script. If the task deleted the program, a link would dangle, and
        // the shell would go on to find the checkout's program.
        for (name, target) in &programs {
            let script =
                format!("#!/bin/sh\nexec {} \"$@\"\n", shell_words(&[target.to_string_lossy()]));
            write_program(&substitute.join(name), &script)?;
        }
        if !programs.is_empty() {
            path.push(substitute);
        }
        path.push(folder);
    }
    if !path.is_empty() {
        set_search_path(env, "PATH", path);
    }
    Ok(())
}

/// Replaces each folder on `NODE_PATH` that links to packages in a checkout. The substitute also
/// links to the folder's other packages.
fn redirect_node_packages(
    relocation: &Relocation,
    env: &mut Environment,
    store: &Path,
) -> Result<()> {
    let mut node_path = search_path(env, "NODE_PATH");
    for folder in node_path.iter_mut().filter(|folder| folder.is_absolute()) {
        let packages = packages_in(folder);
        let links = packages.iter().filter(|name| folder.join(name).is_symlink()).cloned();
        let moved = redirected(relocation, folder, links);
        if moved.is_empty() {
            continue;
        }
        let substitute = substitute_for(folder, store);
        for name in packages {
            let target = match moved.iter().find(|(link, _)| *link == name) {
                Some((_, in_worktree)) => in_worktree.clone(),
                None => folder.join(&name),
            };
            link_if_missing(&target, &substitute.join(&name))?;
        }
        *folder = substitute;
    }
    if !node_path.is_empty() {
        set_search_path(env, "NODE_PATH", node_path);
    }
    Ok(())
}

fn substitute_for(folder: &Path, store: &Path) -> PathBuf {
    store.join("links").join(digest(folder.as_os_str().as_encoded_bytes()))
}

/// The names of the links in a folder.
pub fn links_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()))
        .map(|entry| entry.file_name().into())
}

/// Those of the links `names` in `folder` that lead to a checkout's own code. Gives each link's
/// name, and the path in the worktree that it should lead to.
pub fn redirected(
    relocation: &Relocation,
    folder: &Path,
    names: impl Iterator<Item = PathBuf>,
) -> Vec<(PathBuf, PathBuf)> {
    let redirect = |name: PathBuf| {
        let target = folder.join(&name).canonicalize().ok()?;
        // Asking git about each of a thousand installed programs would be slow.
        if target.iter().any(|part| part == "node_modules") {
            return None;
        }
        match relocation.destination(&target, Usage::Search) {
            Destination::Moved(own) => Some((name, own)),
            Destination::Dependency(_) | Destination::Unchanged => None,
        }
    };
    names.filter_map(redirect).collect()
}

/// The names of the packages in a `node_modules` folder, such as `left-pad` and `@scope/name`.
fn packages_in(folder: &Path) -> Vec<PathBuf> {
    let is_scope = |path: &Path| {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"@"))
    };
    let packages = files::children(folder)
        .into_iter()
        .flat_map(|path| if is_scope(&path) { files::children(&path) } else { vec![path] });
    packages.filter_map(|path| path.strip_prefix(folder).ok().map(PathBuf::from)).collect()
}

/// Creates a symbolic link and its parent folders, unless something is at `link` already.
pub fn link_if_missing(target: &Path, link: &Path) -> Result<()> {
    if files::is_present(link) {
        return Ok(());
    }
    files::make_parent(link)?;
    symlink(target, link).at("create", link)
}

/// Writes an executable script, creating its parent folders.
pub fn write_program(path: &Path, text: &str) -> Result<()> {
    files::make_parent(path)?;
    files::replace(path, text)?;
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).at("write", path)
}
