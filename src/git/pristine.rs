//! Compares the bytes in a worktree with those of a fresh checkout, and restores the files that
//! differ.
//!
//! `git status` cannot do this. It trusts the worktree's own index, sparse patterns, timestamps and
//! settings, all of which the worker controls.
//!
//! The comparison has two passes. The first hashes each file as it is on disk, and clears those
//! that equal their blob. The rest are only suspects, since a filter or a line-ending rule also
//! makes a file differ from its blob. The second pass checks the suspects out into a temporary
//! folder, and compares the worktree with those copies.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use fleet_model::CommitId;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use tempfile::TempDir;

use super::{Checkout, Git, Repo, SUBMODULE_MODE, UserCheckout, to_path, to_text};
use crate::error::{Code, Error, IoContext, Result};
use crate::system::files;

/// A file, symbolic link or submodule in a commit's tree.
struct Entry {
    mode: String,
    object: String,
    path: PathBuf,
}

/// The files of a worktree that differ from its commit, with a fresh copy of each.
pub struct Differences<'a> {
    worktree: &'a Path,
    pub paths: Vec<PathBuf>,
    /// Holds the fresh copies under `files/`. `None` if there was nothing to compare.
    fresh: Option<TempDir>,
}

impl Differences<'_> {
    /// Puts the fresh copies in place, and returns the paths of what they replaced. With `keep_in`,
    /// whatever is replaced is first moved to that folder.
    pub fn restore(&self, keep_in: Option<&Path>) -> Result<Vec<PathBuf>> {
        let mut replaced = Vec::new();
        let Some(fresh) = &self.fresh else { return Ok(replaced) };
        for path in &self.paths {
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

/// What has to be removed before a file can be written at `path` below `top`: a file or link in
/// place of one of its parent folders, or else whatever is at `path` itself. `None` if nothing is
/// in the way.
pub(super) fn obstacle_to<'a>(top: &Path, path: &'a Path) -> Option<&'a Path> {
    let folders: Vec<_> =
        path.ancestors().skip(1).filter(|dir| !dir.as_os_str().is_empty()).collect();
    let outermost_non_folder = folders.into_iter().rfind(|dir| !files::is_real_dir(&top.join(dir)));
    let candidate = outermost_non_folder.unwrap_or(path);
    files::is_present(&top.join(candidate)).then_some(candidate)
}

impl Repo {
    /// Compares every file of `commit` with the worktree. A file may be missing if the sparse
    /// patterns of `source`, the user's checkout, leave it out.
    pub fn differences<'a>(
        &self,
        worktree: &'a Path,
        commit: &CommitId,
        source: Option<&UserCheckout>,
    ) -> Result<Differences<'a>> {
        let patterns = source.map(UserCheckout::sparse_patterns).transpose()?.flatten();
        let sparse = patterns.as_deref().map(sparse_matcher).transpose()?;
        let is_left_out = |path: &Path| {
            // Sparse patterns have the syntax of `.gitignore`, but a match means "wanted".
            sparse
                .as_ref()
                .is_some_and(|wanted| !wanted.matched_path_or_any_parents(path, false).is_ignore())
        };
        let mut to_hash = Vec::new();
        let mut suspects = Vec::new();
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

    /// Like [`Self::differences`], for these paths only. A path that the commit lacks is skipped.
    pub fn differences_among<'a>(
        &self,
        worktree: &'a Path,
        commit: &CommitId,
        paths: &[PathBuf],
    ) -> Result<Differences<'a>> {
        let wanted: HashSet<_> = paths.iter().collect();
        let entries = if paths.is_empty() { Vec::new() } else { self.entries(commit)? };
        let suspects = entries
            .into_iter()
            .filter(|entry| entry.mode != SUBMODULE_MODE && wanted.contains(&entry.path));
        self.compare_with_fresh(worktree, commit, suspects.map(|entry| entry.path).collect())
    }

    /// Checks `paths` out into a temporary folder, and keeps those that differ in the worktree.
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
            let plain_index = [
                "-c",
                "core.sparseCheckout=false",
                "-c",
                "core.splitIndex=false",
                "-c",
                "core.fsmonitor=false",
            ];
            self.in_worktree(worktree, &plain_index)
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

    /// A git command on the worktree's files that ignores the worktree's own git directory, and so
    /// its index and settings.
    fn in_worktree(&self, worktree: &Path, args: &[&str]) -> Git {
        Git::at(&self.env, worktree, args)
            .env("GIT_DIR", &self.git_dir)
            .env("GIT_WORK_TREE", worktree)
    }

    /// Everything in the commit's tree, at any depth.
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

    /// The submodules that are checked out in the worktree. Gives each submodule's path, its
    /// repository, and the commit at which `commit` wants it.
    pub fn checked_out_submodules(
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

/// Whether hashing can clear this file. It must be a readable regular file with the entry's mode,
/// and have a name that `hash-object --stdin-paths` reads literally.
fn can_be_hashed(entry: &Entry, found: &fs::Metadata) -> bool {
    let name = entry.path.as_os_str().as_encoded_bytes();
    let mode = match found.permissions().mode() & 0o500 {
        0o500 => "100755",
        0o400 => "100644",
        _ => "",
    };
    found.is_file() && mode == entry.mode && !name.iter().any(|byte| b"\n\r\"".contains(byte))
}

fn sparse_matcher(patterns: &str) -> Result<Gitignore> {
    let mut builder = GitignoreBuilder::new("");
    let added = patterns.lines().try_for_each(|line| builder.add_line(None, line).map(drop));
    added.and_then(|()| builder.build()).map_err(|error| {
        Error::new(Code::Git, format!("a sparse-checkout pattern cannot be read: {error}"))
            .caused_by(error)
            .hint("see `git sparse-checkout list`")
    })
}
