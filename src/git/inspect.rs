//! Finds everything in a worktree that is not in its HEAD commit, including what
//! `git status` hides and `git worktree remove` destroys without a word.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Checkout, Git, to_path, to_text};
use crate::error::{Context, Result};
use crate::model::{Branch, CommitId};
use crate::text::some_of;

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
    /// Edited under assume-unchanged or skip-worktree.
    pub hidden: Vec<PathBuf>,
    pub untracked: Vec<PathBuf>,
    pub ignored: Vec<PathBuf>,
    pub operation: Option<&'static str>,
    pub locked: bool,
    /// Those that are checked out.
    pub submodules: Vec<PathBuf>,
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
            let names: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
            (!names.is_empty())
                .then(|| format!("the worktree is dirty, with {what}: {}", some_of(&names)))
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
            b'1' => self.changed.push(to_path(field(8))),
            b'u' => self.changed.push(to_path(field(10))),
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
    pub fn inspect(&self) -> Result<Inspection> {
        let mut found = Inspection::default();
        let status =
            self.git(&["-c", "core.fsmonitor=false", "status", "--porcelain=v2", "-z", "--branch"]);
        let everything = [
            "--no-renames",
            "--untracked-files=all",
            "--ignored=matching",
            "--ignore-submodules=none",
        ];
        status.args(everything).records()?.iter().for_each(|record| found.read_status(record));

        let admin = self.admin_dir()?;
        found.operation =
            OPERATIONS.iter().find(|(file, _)| admin.join(file).exists()).map(|it| it.1);
        found.locked = admin.join("locked").exists();

        // A record is `<tag> <mode> <object> <stage>\t<path>`.
        for record in self.git(&["ls-files", "-v", "--stage", "-z"]).records()? {
            let Some(tab) = record.iter().position(|byte| *byte == b'\t') else { continue };
            let (entry, path) = (to_text(&record[..tab]), to_path(&record[tab + 1..]));
            let [tag, mode, object, _] = entry.split(' ').collect::<Vec<_>>()[..] else { continue };
            if mode == "160000" {
                // Files in the folder of a submodule that is not checked out show in no status.
                let dir = self.0.join(&path);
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

    /// Whether any tracked file is at or below this path.
    pub fn tracks(&self, path: &Path) -> Result<bool> {
        Ok(!self.git(&["--literal-pathspecs", "ls-files", "--"]).args([path]).bytes()?.is_empty())
    }

    pub(super) fn admin_dir(&self) -> Result<PathBuf> {
        self.git(&["rev-parse", "--absolute-git-dir"]).text().map(PathBuf::from)
    }

    /// A missing skip-worktree file is no edit: that is how a sparse checkout looks.
    fn differs(&self, path: &Path, object: &str, expected_on_disk: bool) -> Result<bool> {
        let file = self.0.join(path);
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
                if has_own_commits(&dir)? {
                    found.push(dir.strip_prefix(&modules).unwrap_or(&dir).into());
                }
                unvisited.push(dir.join("modules"));
            } else {
                unvisited.extend(crate::system::files::children(&dir));
            }
        }
        Ok(found)
    }
}

fn has_own_commits(git_dir: &Path) -> Result<bool> {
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
    Ok(!Git::at(git_dir, &own).text()?.is_empty())
}
