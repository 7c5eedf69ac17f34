//! Finds everything in a worktree that is not in its HEAD commit, including what
//! `git status` hides and `git worktree remove` destroys without a word.

use fleet_process::Environment;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::{Checkout, Git, to_path, to_text};
use crate::error::{IoContext, Result};
use crate::system::files;
use fleet_model::text::some_paths;
use fleet_model::{Branch, CommitId};

const OPERATIONS: &[(&str, &str)] = &[
    ("rebase-merge", "a rebase"),
    ("rebase-apply", "a rebase or `git am`"),
    ("MERGE_HEAD", "a merge"),
    ("CHERRY_PICK_HEAD", "a cherry-pick"),
    ("REVERT_HEAD", "a revert"),
    ("sequencer", "a series of cherry-picks or reverts"),
    ("BISECT_LOG", "a bisection"),
];

#[derive(Debug, Default)]
pub struct Inspection {
    pub head: Option<CommitId>,
    /// `None` on a detached HEAD.
    pub branch: Option<Branch>,
    pub changed: Vec<PathBuf>,
    /// Those of `changed` that differ in the index too.
    pub staged: Vec<PathBuf>,
    /// Edited under assume-unchanged or skip-worktree.
    pub hidden: Vec<PathBuf>,
    pub untracked: Vec<PathBuf>,
    pub ignored: Vec<PathBuf>,
    pub operation: Option<&'static str>,
    pub locked: bool,
    /// Those that are checked out.
    pub submodules: Vec<PathBuf>,
}

/// What plain `git status` shows, each path with its fingerprint.
#[derive(Debug, Default)]
pub struct UncommittedFiles {
    pub changed: BTreeMap<PathBuf, Option<String>>,
    pub untracked: BTreeMap<PathBuf, Option<String>>,
}

impl UncommittedFiles {
    /// The tracked files that have changed since `before`.
    pub fn changed_since(&self, before: &Self) -> Vec<PathBuf> {
        let is_new =
            |(path, now): &(&PathBuf, &Option<String>)| before.changed.get(*path) != Some(now);
        self.changed.iter().filter(is_new).map(|(path, _)| path.clone()).collect()
    }

    pub fn created_since(&self, before: &Self) -> Vec<PathBuf> {
        self.untracked
            .keys()
            .filter(|path| !before.untracked.contains_key(*path))
            .cloned()
            .collect()
    }
}

/// The merge, rebase or the like that is unfinished in a worktree's git directory.
pub(super) fn unfinished_operation(admin: &Path) -> Option<&'static str> {
    OPERATIONS.iter().find(|(file, _)| admin.join(file).exists()).map(|it| it.1)
}

impl Inspection {
    /// Why the files here are not just those of the tip of `branch`.
    pub fn why_not_clean(&self, branch: &Branch) -> Option<String> {
        let misplaced = match &self.branch {
            Some(current) if current == branch => None,
            Some(other) => {
                Some(format!("the worktree is on {other}, not on the task's branch {branch}"))
            }
            None => Some(format!("HEAD is detached, not on the task's branch {branch}")),
        };
        self.why_unfinished().or(misplaced).or_else(|| self.why_dirty())
    }

    pub fn why_unfinished(&self) -> Option<String> {
        self.operation.map(|operation| format!("{operation} is unfinished"))
    }

    pub fn why_dirty(&self) -> Option<String> {
        let list = |what: &str, paths: &[PathBuf]| {
            (!paths.is_empty())
                .then(|| format!("the worktree is dirty, with {what}: {}", some_paths(paths)))
        };
        list("uncommitted changes", &self.changed)
            .or_else(|| list("edits hidden by assume-unchanged or skip-worktree", &self.hidden))
            .or_else(|| list("untracked files", &self.untracked))
    }

    fn read_status(&mut self, record: &[u8]) {
        let field =
            |index| record.splitn(index + 1, |byte| *byte == b' ').nth(index).unwrap_or_default();
        let header = |name: &str| record.strip_prefix(name.as_bytes()).map(to_text);
        match record[0] {
            kind @ (b'1' | b'u') => {
                let path = to_path(field(if kind == b'1' { 8 } else { 10 }));
                self.staged.extend((record[2] != b'.').then(|| path.clone()));
                self.changed.push(path);
            }
            b'?' => self.untracked.push(to_path(field(1))),
            b'!' => self.ignored.push(to_path(field(1))),
            _ => {
                if let Some(id) = header("# branch.oid ").filter(|id| id != "(initial)") {
                    self.head = Some(CommitId(id));
                } else if let Some(name) =
                    header("# branch.head ").filter(|name| name != "(detached)")
                {
                    self.branch = Some(Branch(name));
                }
            }
        }
    }
}

impl Checkout<'_> {
    fn status(&self, options: &[&str]) -> Result<Inspection> {
        let status = self.git(&[
            "-c",
            "core.fsmonitor=false",
            "status",
            "--porcelain=v2",
            "-z",
            "--no-renames",
        ]);
        let mut found = Inspection::default();
        status
            .args(["--untracked-files=all"])
            .args(options)
            .records()?
            .iter()
            .for_each(|record| found.read_status(record));
        Ok(found)
    }

    /// Much quicker than `inspect`, for seeing what a command has done to the files.
    pub fn uncommitted_files(&self) -> Result<UncommittedFiles> {
        let found = self.status(&["--ignore-submodules=all"])?;
        let fingerprints = |paths: Vec<PathBuf>| {
            paths
                .into_iter()
                .map(|path| (path.clone(), files::fingerprint(&self.path.join(path))))
                .collect()
        };
        Ok(UncommittedFiles {
            changed: fingerprints(found.changed),
            untracked: fingerprints(found.untracked),
        })
    }

    pub fn inspect(&self) -> Result<Inspection> {
        let mut found =
            self.status(&["--branch", "--ignored=matching", "--ignore-submodules=none"])?;
        let admin = self.admin_dir()?;
        found.operation = unfinished_operation(&admin);
        found.locked = admin.join("locked").exists();

        // A record is `<tag> <mode> <object> <stage>\t<path>`.
        for record in self.git(&["ls-files", "-v", "--stage", "-z"]).records()? {
            let Some(tab) = record.iter().position(|byte| *byte == b'\t') else { continue };
            let (entry, path) = (to_text(&record[..tab]), to_path(&record[tab + 1..]));
            let [tag, mode, object, _] = entry.split(' ').collect::<Vec<_>>()[..] else { continue };
            if mode == super::SUBMODULE_MODE {
                // Files in the folder of a submodule that is not checked out show in no status.
                let dir = self.path.join(&path);
                if dir.join(".git").exists() {
                    found.submodules.push(path);
                } else if fs::read_dir(dir).is_ok_and(|mut entries| entries.next().is_some()) {
                    found.untracked.push(path.join(""));
                }
            } else if !matches!(tag, "H" | "M") && self.differs(&path, object, tag == "h")? {
                found.hidden.push(path);
            }
        }
        Ok(found)
    }

    pub fn tracked_files(&self) -> Result<Vec<PathBuf>> {
        self.git(&["ls-files", "-z"]).paths()
    }

    /// Whether any tracked file is at or below this path.
    pub fn tracks(&self, path: &Path) -> Result<bool> {
        Ok(!self.git(&["--literal-pathspecs", "ls-files", "--"]).args([path]).bytes()?.is_empty())
    }

    pub(super) fn admin_dir(&self) -> Result<PathBuf> {
        self.git(&["rev-parse", "--absolute-git-dir"]).text().map(PathBuf::from)
    }

    /// A missing skip-worktree file is no edit: that is how a sparse checkout looks.
    fn differs(&self, path: &Path, object: &str, expected_on_disk: bool) -> Result<bool> {
        let file = self.path.join(path);
        let hash = match fs::symlink_metadata(&file) {
            Err(_) => return Ok(expected_on_disk),
            Ok(metadata) if metadata.is_dir() => return Ok(true),
            Ok(metadata) if metadata.is_symlink() => {
                let target = fs::read_link(&file).at("read", &file)?;
                self.git(&["hash-object", "--stdin"]).input(target.as_os_str().as_encoded_bytes())
            }
            Ok(_) => self.git(&["hash-object", "--"]).args([path]),
        };
        Ok(hash.text()? != object)
    }

    /// The submodule repositories that go with this worktree, checked out or not, and hold
    /// commits or a stash that their remotes lack.
    pub fn submodules_with_own_commits(&self) -> Result<Vec<PathBuf>> {
        let modules = self.admin_dir()?.join("modules");
        let mut found = Vec::new();
        let mut unvisited = vec![modules.clone()];
        while let Some(dir) = unvisited.pop() {
            if dir.join("HEAD").is_file() {
                if has_own_commits(&dir, self.env)? {
                    found.push(dir.strip_prefix(&modules).unwrap_or(&dir).into());
                }
                unvisited.push(dir.join("modules"));
            } else {
                unvisited.extend(files::children(&dir));
            }
        }
        Ok(found)
    }
}

fn has_own_commits(git_dir: &Path, env: &Environment) -> Result<bool> {
    // Its own checkout may be gone. Tags come with a clone, whether or not a branch has them.
    let own = [
        "--git-dir=.",
        "--work-tree=.",
        "rev-list",
        "-n1",
        "--all",
        "--not",
        "--remotes",
        "--tags",
    ];
    Ok(!Git::at(env, git_dir, &own).text()?.is_empty())
}
