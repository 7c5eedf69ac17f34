//! The paths that fleet keeps beside a worktree.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use fleet_model::TaskId;

/// The path that a worktree is renamed to just before it is deleted.
pub fn retiring_path(worktree: &Path, task: TaskId) -> PathBuf {
    worktree.with_file_name(format!(".retiring-{task}"))
}

/// The link to the scratch worktree that a task is using for its merge or for a clean checkout. Under
/// ledger format 1, this path was the scratch worktree itself.
pub fn scratch_link(worktree: &Path, task: TaskId) -> PathBuf {
    worktree.with_file_name(format!(".merging-{task}"))
}

/// The folder with what fleet keeps of one worktree from one use to the next. It is beside the
/// worktree, and so on the same file system, so a rename is enough to move files into it.
#[derive(Debug, Clone)]
pub struct SpareDir(pub PathBuf);

impl SpareDir {
    const PREFIX: &str = ".spare-";

    pub fn of(worktree: &Path) -> Self {
        let mut name = OsString::from(Self::PREFIX);
        name.push(worktree.file_name().unwrap_or_default());
        Self(worktree.with_file_name(name))
    }

    /// `None` unless `path` is the `SpareDir` of some worktree.
    pub fn at(path: PathBuf) -> Option<Self> {
        path.file_name()?.to_str()?.starts_with(Self::PREFIX).then_some(Self(path))
    }

    /// The worktree that this folder belongs to.
    pub fn worktree(&self) -> PathBuf {
        let name = self.0.file_name().unwrap_or_default().to_string_lossy();
        self.0.with_file_name(name.strip_prefix(Self::PREFIX).unwrap_or(&name))
    }

    /// The worktree's files, while it is not in use.
    pub fn files(&self) -> PathBuf {
        self.0.join("files")
    }

    /// The record of how the worktree was last prepared.
    pub fn preparation(&self) -> PathBuf {
        self.0.join("preparation.json")
    }

    /// The file that marks a worktree of the pool that is still being prepared.
    pub fn filling(&self) -> PathBuf {
        self.0.join("filling")
    }

    /// The file that marks a worktree of the pool that a task can take.
    pub fn ready(&self) -> PathBuf {
        self.0.join("ready")
    }

    /// Whether the worktree has one of the pool's two marks.
    pub fn is_in_pool(&self) -> bool {
        self.filling().exists() || self.ready().exists()
    }
}

/// The folder that holds files while the task's checks must not see them. It is beside the
/// worktree, and so on the same file system, so a rename is enough to move them.
pub fn set_aside_dir(worktree: &Path, task: TaskId) -> PathBuf {
    worktree.with_file_name(format!(".aside-{task}"))
}
