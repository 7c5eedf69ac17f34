//! Where fleet keeps its configuration, its state and its worktrees.

use std::path::{Path, PathBuf};

use fleet_process::Environment;

use crate::error::{Code, Error, Result};
use fleet_model::{MessageId, RepoPaths, TaskId, TurnId, WorkerId};

pub const HOME_VARIABLE: &str = "FLEET_HOME";

pub struct Home {
    pub config_file: PathBuf,
    pub state: StateDir,
    pub worktrees: PathBuf,
}

impl Home {
    /// `FLEET_HOME`, or else the XDG folders. `folder` is where a relative `FLEET_HOME` starts.
    pub fn locate(env: &Environment, folder: &Path) -> Result<Self> {
        let (config, state, data) = match override_dir(env, folder) {
            Some(home) => (home.clone(), home.join("state"), home),
            None => {
                let home = env.home_dir().ok_or_else(|| {
                    Error::new(Code::Io, "cannot find the home folder")
                        .hint("set HOME or FLEET_HOME")
                })?;
                let xdg = |variable: &str, default: &str| {
                    let named =
                        env.var(variable).map(PathBuf::from).filter(|dir| dir.is_absolute());
                    named.unwrap_or_else(|| home.join(default)).join("fleet")
                };
                (
                    xdg("XDG_CONFIG_HOME", ".config"),
                    xdg("XDG_STATE_HOME", ".local/state"),
                    xdg("XDG_DATA_HOME", ".local/share"),
                )
            }
        };
        Ok(Self {
            config_file: config.join("config.toml"),
            state: StateDir(state),
            worktrees: data.join("worktrees"),
        })
    }
}

/// `FLEET_HOME` as an absolute path, so that it means the same in a worker's folder.
pub fn override_dir(env: &Environment, folder: &Path) -> Option<PathBuf> {
    let named = env.var(HOME_VARIABLE).filter(|value| !value.is_empty())?;
    Some(folder.join(named).components().collect())
}

/// A short name for a repository that no other on the machine shares. It follows from the git
/// directory alone, since not every caller can know where the main checkout is.
pub fn repo_slug(repo: &RepoPaths) -> String {
    let mut names = repo.git_dir.iter().rev().map(|name| name.to_string_lossy());
    let folder = match names.next().unwrap_or_default() {
        hidden if hidden.starts_with('.') => names.next().unwrap_or_default(),
        name => name,
    };
    let readable: String =
        folder.chars().take(40).map(|c| if c.is_alphanumeric() { c } else { '-' }).collect();
    let path = repo.git_dir.as_os_str().as_encoded_bytes();
    let digest = uuid::Uuid::new_v5(&uuid::Uuid::NAMESPACE_URL, path).simple().to_string();
    format!("{}-{}", readable.trim_matches('-'), &digest[..8])
}

#[derive(Debug, Clone)]
pub struct StateDir(pub PathBuf);

impl StateDir {
    pub fn ledger(&self) -> PathBuf {
        self.0.join("ledger.sqlite")
    }

    /// One bell for each command that waits.
    pub fn waiters(&self) -> PathBuf {
        self.0.join("waiters")
    }

    /// Held while a worktree is added or removed, which git cannot do twice at once.
    pub fn repo_lock(&self, repo: &RepoPaths) -> PathBuf {
        self.0.join("repos").join(format!("{}.lock", repo_slug(repo)))
    }

    /// The repository's hooks and configuration, as last seen with no task's worktree named in them.
    pub fn shared_settings(&self, repo: &RepoPaths) -> PathBuf {
        self.repo_lock(repo).with_extension("settings")
    }

    /// Held by `fleet init`, whose logs are in the folder of this name without `.lock`.
    pub fn init_lock(&self, repo: &RepoPaths) -> PathBuf {
        self.repo_lock(repo).with_extension("init.lock")
    }

    pub fn merge_lock(&self, repo: &RepoPaths) -> PathBuf {
        self.repo_lock(repo).with_extension("merge.lock")
    }

    /// Held by the driver of the repository's goal.
    pub fn goal_lock(&self, repo: &RepoPaths) -> PathBuf {
        self.repo_lock(repo).with_extension("goal.lock")
    }

    /// Held for each write to GitHub, and each fetch.
    pub fn github_lock(&self, repo: &RepoPaths) -> PathBuf {
        self.repo_lock(repo).with_extension("github.lock")
    }

    /// Held by the one `fleet run` of a repository, which writes into it who it is.
    pub fn driver_lock(&self, repo: &RepoPaths) -> PathBuf {
        self.repo_lock(repo).with_extension("driver.lock")
    }

    /// Shared by the commands that wait on a repository's tasks.
    pub fn waiting_lock(&self, repo: &RepoPaths) -> PathBuf {
        self.repo_lock(repo).with_extension("waiting.lock")
    }

    /// What each main agent has been reminded of since anything last waited.
    pub fn reminders(&self, repo: &RepoPaths) -> PathBuf {
        self.repo_lock(repo).with_extension("reminders")
    }

    /// Names the main agent's session that has rolled over.
    pub fn rolled_over_session(&self, repo: &RepoPaths) -> PathBuf {
        self.repo_lock(repo).with_extension("relieved")
    }

    /// Names the task that a bare `attach` last went to.
    pub fn visited(&self, repo: &RepoPaths) -> PathBuf {
        self.repo_lock(repo).with_extension("visited")
    }

    pub fn rollover(&self, token: &str) -> WorkerDir {
        WorkerDir(self.0.join("rollovers").join(token))
    }

    /// Holds a herald's lock, and its latest failure.
    pub fn notifier(&self, channel: impl std::fmt::Display) -> NotifierDir {
        NotifierDir(self.0.join("heralds").join(channel.to_string()))
    }

    /// Held from choosing a profile until the ledger shows it in use.
    pub fn routing_lock(&self) -> PathBuf {
        self.0.join("routing.lock")
    }

    /// The logs that all repositories share.
    pub fn logs(&self) -> PathBuf {
        self.0.join("logs")
    }

    /// The log of `fleet run` and of goals.
    pub fn drivers_log(&self) -> PathBuf {
        self.logs().join("drivers.log")
    }

    /// The log of every other command.
    pub fn commands_log(&self) -> PathBuf {
        self.logs().join("commands.log")
    }

    pub fn tasks(&self) -> PathBuf {
        self.0.join("tasks")
    }

    pub fn task(&self, id: TaskId) -> TaskDir {
        TaskDir(self.tasks().join(id.to_string()))
    }
}

pub struct NotifierDir(pub PathBuf);

impl NotifierDir {
    pub fn lock(&self) -> PathBuf {
        self.0.join("lock")
    }

    pub fn failure(&self) -> PathBuf {
        self.0.join("failure")
    }
}

#[derive(Debug, Clone)]
pub struct TaskDir(pub PathBuf);

impl TaskDir {
    /// Held by whoever launches, settles or retires the task.
    pub fn operation_lock(&self) -> PathBuf {
        self.0.join("operation.lock")
    }

    /// Held by whoever runs its checks, on its own work or on a merge.
    pub fn verify_lock(&self) -> PathBuf {
        self.0.join("verify.lock")
    }

    /// The original of a file in the worktree, which `git clean` may delete.
    pub fn message(&self, message: MessageId) -> PathBuf {
        self.0.join("messages").join(message.file_name().trim_start_matches('.'))
    }

    pub fn checks(&self) -> PathBuf {
        self.0.join("checks")
    }

    /// What a headless run's attempt printed, to `stream`.
    pub fn attempt_log(&self, attempt: TurnId, stream: &str) -> PathBuf {
        self.0.join("attempts").join(format!("{attempt}.{stream}"))
    }

    /// What was in the worktree that is not the worker's doing.
    pub fn baseline(&self) -> PathBuf {
        self.0.join("baseline.json")
    }

    /// The log of all of the task's hosts. Unlike a worker's folder, it stays when the task is retired.
    pub fn host_log(&self) -> PathBuf {
        self.0.join("host.log")
    }

    pub fn setup_log(&self) -> PathBuf {
        self.0.join("setup.log")
    }

    /// Its time is when the pull request was last looked at.
    pub fn pr_polled(&self) -> PathBuf {
        self.0.join("pull-seen")
    }

    pub fn scratch(&self) -> PathBuf {
        self.0.join("scratch")
    }

    pub fn archive(&self) -> PathBuf {
        self.0.join("archive")
    }

    pub fn workers(&self) -> PathBuf {
        self.0.join("workers")
    }

    pub fn worker(&self, id: WorkerId) -> WorkerDir {
        WorkerDir(self.workers().join(id.to_string()))
    }
}

#[derive(Debug, Clone)]
pub struct WorkerDir(pub PathBuf);

impl WorkerDir {
    /// Held by the host for as long as it lives. This, and never a pid, is liveness.
    pub fn life_lock(&self) -> PathBuf {
        self.0.join("life.lock")
    }

    /// Holds the state format of the fleet that launched the host. Format 1 wrote no such file.
    pub fn format(&self) -> PathBuf {
        self.0.join("format")
    }

    pub fn wake_pipe(&self) -> PathBuf {
        self.0.join("bell")
    }

    pub fn launch_pipe(&self) -> PathBuf {
        self.0.join("launch")
    }

    /// Claude Code's hook payloads, one JSON document a line.
    pub fn hooks(&self) -> PathBuf {
        self.0.join("hooks.jsonl")
    }

    /// The use of Claude Code's account, each time that its status line was told.
    pub fn usage(&self) -> PathBuf {
        self.0.join("usage.jsonl")
    }

    /// What a command agent piped to `fleet reply`, one JSON string a line.
    pub fn replies(&self) -> PathBuf {
        self.0.join("replies.jsonl")
    }

    /// Holds only `fleet`, so that putting it on PATH shadows nothing else.
    pub fn bin(&self) -> PathBuf {
        self.0.join("bin")
    }

    /// Why the host gave up, for the command that is waiting for it to start.
    pub fn last_error(&self) -> PathBuf {
        self.0.join("host.log")
    }
}

/// A worktree's name between leaving its place and being deleted.
pub fn retiring_path(worktree: &Path, task: TaskId) -> PathBuf {
    worktree.with_file_name(format!(".retiring-{task}"))
}

/// Where a task's merge is made and tested.
pub fn merge_scratch(worktree: &Path, task: TaskId) -> PathBuf {
    worktree.with_file_name(format!(".merging-{task}"))
}

/// Where files wait that a task's checks must not see. It is beside the worktree, so that a rename
/// is enough.
pub fn set_aside(worktree: &Path, task: TaskId) -> PathBuf {
    worktree.with_file_name(format!(".aside-{task}"))
}

/// Holds what points an environment at one worktree, such as its Python overlay.
pub fn relocation_store(scratch: &Path, worktree: &Path) -> PathBuf {
    scratch.join(".fleet").join(worktree.file_name().unwrap_or_default())
}
