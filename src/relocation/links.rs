//! Redirects links that lead from a search path into a checkout, as `npm link` and workspaces make them.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::paths::{Destination, Relocation, Usage};
use super::{search_path, set_search_path};
use crate::error::{IoContext, Result};
use crate::system::files;
use fleet_model::text::{digest, shell_words};
use fleet_process::Environment;

/// Only the system's package manager writes there, and they are large.
const SYSTEM_FOLDERS: [&str; 4] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin"];
/// A worker must reach the fleet that runs it, even in a checkout of fleet.
const OWN_PROGRAM: &str = "fleet";

pub fn redirect(relocation: &Relocation, env: &mut Environment, store: &Path) -> Result<()> {
    let stand_in =
        |folder: &Path| store.join("links").join(digest(folder.as_os_str().as_encoded_bytes()));
    let mut path = Vec::new();
    for folder in search_path(env, "PATH") {
        let is_skipped =
            folder.is_relative() || SYSTEM_FOLDERS.iter().any(|system| folder == Path::new(system));
        let mut programs = if is_skipped {
            Vec::new()
        } else {
            redirected(relocation, &folder, links_in(&folder))
        };
        programs.retain(|(name, _)| name != Path::new(OWN_PROGRAM));
        // A script, since a link to a program that the task has deleted would be passed over.
        for (name, target) in &programs {
            let script =
                format!("#!/bin/sh\nexec {} \"$@\"\n", shell_words(&[target.to_string_lossy()]));
            write_program(&stand_in(&folder).join(name), &script)?;
        }
        path.extend((!programs.is_empty()).then(|| stand_in(&folder)));
        path.push(folder);
    }
    if !path.is_empty() {
        set_search_path(env, "PATH", path);
    }

    let mut node_path = search_path(env, "NODE_PATH");
    for folder in node_path.iter_mut().filter(|folder| folder.is_absolute()) {
        let packages = packages_in(folder);
        let moved = redirected(
            relocation,
            folder,
            packages.iter().filter(|it| folder.join(it).is_symlink()).cloned(),
        );
        if moved.is_empty() {
            continue;
        }
        for name in packages {
            let own =
                moved.iter().find(|(moved, _)| *moved == name).map(|(_, target)| target.clone());
            link_if_missing(&own.unwrap_or(folder.join(&name)), &stand_in(folder).join(&name))?;
        }
        *folder = stand_in(folder);
    }
    if !node_path.is_empty() {
        set_search_path(env, "NODE_PATH", node_path);
    }
    Ok(())
}

/// The names of the links in a folder.
pub fn links_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_type().is_ok_and(|it| it.is_symlink()))
        .map(|entry| entry.file_name().into())
}

/// Each of these links that leads to a checkout's own code, with its place in the worktree.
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

/// Such as `left-pad` and `@scope/name`.
fn packages_in(folder: &Path) -> Vec<PathBuf> {
    let is_scope = |path: &Path| {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"@"))
    };
    let packages = files::children(folder)
        .into_iter()
        .flat_map(|path| if is_scope(&path) { files::children(&path) } else { vec![path] });
    packages.filter_map(|path| path.strip_prefix(folder).ok().map(PathBuf::from)).collect()
}

pub fn link_if_missing(target: &Path, link: &Path) -> Result<()> {
    if files::is_present(link) {
        return Ok(());
    }
    files::make_parent(link)?;
    symlink(target, link).at("create", link)
}

pub fn write_program(path: &Path, text: &str) -> Result<()> {
    files::make_parent(path)?;
    files::replace(path, text)?;
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).at("write", path)
}
