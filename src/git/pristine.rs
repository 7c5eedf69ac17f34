//! Compares the bytes in a worktree with those that a fresh checkout would have, and puts them right.
//!
//! `git status` cannot do this. It trusts the worktree's own index, sparse patterns, timestamps and
//! settings, all of which the worker controls.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use tempfile::TempDir;

use super::{Checkout, Git, Repo, SUBMODULE_MODE, UserCheckout, to_path, to_text};
use crate::error::{Code, Error, IoContext, Result};
use crate::system::files;
use fleet_model::CommitId;

struct Entry {
    mode: String,
    object: String,
    path: PathBuf,
}

/// The files of a worktree that differ from its commit, with a fresh copy of each.
pub struct Differences<'a> {
    worktree: &'a Path,
    pub paths: Vec<PathBuf>,
    fresh: Option<TempDir>,
}

impl Differences<'_> {
    /// Puts the fresh copies in place. With `keep_in`, what each replaces is moved there first.
    /// Returns the paths that replaced something.
    pub fn restore(&self, keep_in: Option<&Path>) -> Result<Vec<PathBuf>> {
        let mut replaced = Vec::new();
        for (path, fresh) in self.paths.iter().zip(self.fresh.iter().cycle()) {
            if let Some(obstacle) = obstacle_to(self.worktree, path) {
                if let Some(keep_in) = keep_in {
                    files::move_path(&self.worktree.join(obstacle), &keep_in.join(obstacle))?;
                }
                files::remove_tree(&self.worktree.join(obstacle))?;
                replaced.push(obstacle.into());
            }
            files::copy(&fresh.path().join("files").join(path), &self.worktree.join(path))?;
        }
        Ok(replaced)
    }
}

/// What stands at this path, or stands where one of its folders should be.
pub(super) fn obstacle_to<'a>(top: &Path, path: &'a Path) -> Option<&'a Path> {
    let folders: Vec<_> =
        path.ancestors().skip(1).filter(|dir| !dir.as_os_str().is_empty()).collect();
    let first =
        folders.into_iter().rev().find(|dir| !files::is_real_dir(&top.join(dir))).unwrap_or(path);
    files::is_present(&top.join(first)).then_some(first)
}

impl Repo {
    /// Compares all of a worktree's tracked files. One that `source` leaves out as sparse may be missing.
    pub fn differences<'a>(
        &self,
        worktree: &'a Path,
        commit: &CommitId,
        source: Option<&UserCheckout>,
    ) -> Result<Differences<'a>> {
        let patterns = source.map(UserCheckout::sparse_patterns).transpose()?.flatten();
        let sparse = patterns.as_deref().map(matcher).transpose()?;
        let is_left_out = |path: &Path| {
            // In sparse patterns a match means that the path is wanted.
            sparse
                .as_ref()
                .is_some_and(|wanted| !wanted.matched_path_or_any_parents(path, false).is_ignore())
        };
        let (mut to_hash, mut suspects) = (Vec::new(), Vec::new());
        for entry in self.entries(commit)?.into_iter().filter(|entry| entry.mode != SUBMODULE_MODE)
        {
            match worktree.join(&entry.path).symlink_metadata() {
                Err(_) if is_left_out(&entry.path) => {}
                Ok(found) if can_be_hashed(&entry, &found) => to_hash.push(entry),
                _ => suspects.push(entry.path),
            }
        }
        let names: Vec<u8> = to_hash
            .iter()
            .flat_map(|entry| [entry.path.as_os_str().as_encoded_bytes(), b"\n"].concat())
            .collect();
        let hashes = self
            .in_worktree(worktree, &["hash-object", "--no-filters", "--stdin-paths"])
            .input(names)
            .text()?;
        let unequal =
            to_hash.into_iter().zip(hashes.lines()).filter(|(entry, hash)| entry.object != *hash);
        suspects.extend(unequal.map(|(entry, _)| entry.path));
        self.compare_with_fresh(worktree, commit, suspects)
    }

    /// Compares only these paths. One that the commit lacks is left out.
    pub fn differences_among<'a>(
        &self,
        worktree: &'a Path,
        commit: &CommitId,
        paths: &[PathBuf],
    ) -> Result<Differences<'a>> {
        let wanted: std::collections::HashSet<_> = paths.iter().collect();
        let entries = if paths.is_empty() { Vec::new() } else { self.entries(commit)? };
        let suspects = entries
            .into_iter()
            .filter(|entry| entry.mode != SUBMODULE_MODE && wanted.contains(&entry.path));
        self.compare_with_fresh(worktree, commit, suspects.map(|entry| entry.path).collect())
    }

    /// A filter or a line-ending rule makes a file differ from its blob, so git writes each suspect afresh.
    fn compare_with_fresh<'a>(
        &self,
        worktree: &'a Path,
        commit: &CommitId,
        mut paths: Vec<PathBuf>,
    ) -> Result<Differences<'a>> {
        if paths.is_empty() {
            return Ok(Differences { worktree, paths, fresh: None });
        }
        let fresh = tempfile::tempdir().cannot("create a temporary folder")?;
        let git = |args: &[&str]| {
            let whole = [
                "-c",
                "core.sparseCheckout=false",
                "-c",
                "core.splitIndex=false",
                "-c",
                "core.fsmonitor=false",
            ];
            self.in_worktree(worktree, &whole)
                .args(args)
                .env("GIT_INDEX_FILE", fresh.path().join("index"))
        };
        git(&["read-tree", &commit.0]).run()?;
        let copies = fresh.path().join("files");
        git(&["checkout-index", "-z", "--stdin", "--prefix"])
            .args([copies.join("")])
            .input_paths(&paths)
            .run()?;
        paths.retain(|path| {
            files::fingerprint(&worktree.join(path)) != files::fingerprint(&copies.join(path))
        });
        Ok(Differences { worktree, paths, fresh: Some(fresh) })
    }

    /// Git at work on the worktree's files, with none of the worktree's own settings.
    fn in_worktree(&self, worktree: &Path, args: &[&str]) -> Git {
        Git::at(&self.env, worktree, args)
            .env("GIT_DIR", &self.git_dir)
            .env("GIT_WORK_TREE", worktree)
    }

    fn entries(&self, commit: &CommitId) -> Result<Vec<Entry>> {
        // A record is `<mode> <type> <object>\t<path>`.
        let entry = |record: &Vec<u8>| {
            let tab = record.iter().position(|byte| *byte == b'\t')?;
            let fields = to_text(&record[..tab]);
            let [mode, _, object] = fields.split(' ').collect::<Vec<_>>()[..] else { return None };
            Some(Entry {
                mode: mode.into(),
                object: object.into(),
                path: to_path(&record[tab + 1..]),
            })
        };
        Ok(self
            .git(&["ls-tree", "-r", "-z", "--full-tree", &commit.0])
            .records()?
            .iter()
            .filter_map(entry)
            .collect())
    }

    /// Each submodule that is checked out in the worktree: its path, its repository, and the commit that it should be at.
    pub fn filled_submodules(
        &self,
        worktree: &Path,
        commit: &CommitId,
    ) -> Result<Vec<(PathBuf, Repo, CommitId)>> {
        if !worktree.join(".gitmodules").exists() {
            return Ok(Vec::new());
        }
        let mut entries = self.entries(commit)?;
        entries.retain(|entry| {
            entry.mode == SUBMODULE_MODE && worktree.join(&entry.path).join(".git").exists()
        });
        let submodule = |Entry { object, path, .. }| {
            let git_dir = Checkout::new(&worktree.join(&path), &self.env).admin_dir()?;
            Ok((path, Repo::at(git_dir, &self.env), CommitId(object)))
        };
        entries.into_iter().map(submodule).collect()
    }
}

/// Whether it is a readable file of the right mode, with a name that fits on one of `hash-object`'s lines.
fn can_be_hashed(entry: &Entry, found: &fs::Metadata) -> bool {
    let name = entry.path.as_os_str().as_encoded_bytes();
    let mode = match found.permissions().mode() & 0o500 {
        0o500 => "100755",
        0o400 => "100644",
        _ => "",
    };
    found.is_file() && mode == entry.mode && !name.iter().any(|byte| b"\n\r\"".contains(byte))
}

fn matcher(patterns: &str) -> Result<Gitignore> {
    let mut builder = GitignoreBuilder::new("");
    let added = patterns.lines().try_for_each(|line| builder.add_line(None, line).map(drop));
    added.and_then(|()| builder.build()).map_err(|error| {
        Error::new(Code::Git, format!("a sparse-checkout pattern cannot be read: {error}"))
            .caused_by(error)
            .hint("see `git sparse-checkout list`")
    })
}
