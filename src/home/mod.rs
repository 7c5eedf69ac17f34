//! The paths of fleet's configuration, state and worktrees. This module creates nothing.
//!
//! Some names on disk, such as `heralds`, `bell` and `relieved`, differ from the words that the
//! code uses. They must not change, because hosts and commands of older releases may still be
//! running and use the same files.

mod machine;
mod state;
mod task;
mod worktree;

use std::path::{Path, PathBuf};

use fleet_model::RepoPaths;
use fleet_process::Environment;
use uuid::Uuid;

use crate::error::{Code, Error, Result};

pub use machine::{LinkDir, QueryDir};
pub use state::{QuestionDir, StateDir};
pub use task::{TaskDir, WorkerDir, hidden_logs, relocation_store};
pub use worktree::{SpareDir, retiring_path, scratch_link, set_aside_dir};

/// The variable that puts all of fleet's files under one folder, in place of the XDG folders.
pub const HOME_VARIABLE: &str = "FLEET_HOME";

/// The three places where fleet keeps a user's files.
pub struct Home {
    pub config_file: PathBuf,
    pub state: StateDir,
    /// The default folder for tasks' worktrees.
    pub worktrees: PathBuf,
}

impl Home {
    /// The folder of the clone in which this machine runs the tasks of a repository that is elsewhere.
    pub fn far_clone(&self, name: &str) -> PathBuf {
        self.worktrees.with_file_name("clones").join(name)
    }

    /// Uses `FLEET_HOME` if it is set, and otherwise the XDG folders. A relative `FLEET_HOME` is
    /// resolved against `folder`.
    pub fn locate(env: &Environment, folder: &Path) -> Result<Self> {
        if let Some(dir) = override_dir(env, folder) {
            return Ok(Self {
                config_file: dir.join("config.toml"),
                state: StateDir(dir.join("state")),
                worktrees: dir.join("worktrees"),
            });
        }
        let user_home = env.home_dir().ok_or_else(|| {
            Error::new(Code::Io, "cannot find the home folder").hint("set HOME or FLEET_HOME")
        })?;
        let xdg = |variable: &str, default: &str| {
            let named = env.var(variable).map(PathBuf::from).filter(|dir| dir.is_absolute());
            named.unwrap_or_else(|| user_home.join(default)).join("fleet")
        };
        Ok(Self {
            config_file: xdg("XDG_CONFIG_HOME", ".config").join("config.toml"),
            state: StateDir(xdg("XDG_STATE_HOME", ".local/state")),
            worktrees: xdg("XDG_DATA_HOME", ".local/share").join("worktrees"),
        })
    }
}

/// `FLEET_HOME` as an absolute path, so that it means the same in a worker's folder. `None` if the
/// variable is unset or empty.
pub fn override_dir(env: &Environment, folder: &Path) -> Option<PathBuf> {
    let named = env.var(HOME_VARIABLE).filter(|value| !value.is_empty())?;
    Some(folder.join(named).components().collect())
}

/// A short name for a repository that is unique on this machine, such as `app-1a2b3c4d`. It depends
/// only on the git directory, because not every caller can know where the main checkout is.
pub fn repo_slug(repo: &RepoPaths) -> String {
    let mut names = repo.git_dir.iter().rev().map(|name| name.to_string_lossy());
    // For `app/.git` the name is `app`. A bare repository's own name is used.
    let folder = match names.next().unwrap_or_default() {
        hidden if hidden.starts_with('.') => names.next().unwrap_or_default(),
        name => name,
    };
    let readable: String =
        folder.chars().take(40).map(|c| if c.is_alphanumeric() { c } else { '-' }).collect();
    let path = repo.git_dir.as_os_str().as_encoded_bytes();
    let digest = Uuid::new_v5(&Uuid::NAMESPACE_URL, path).simple().to_string();
    format!("{}-{}", readable.trim_matches('-'), &digest[..8])
}
