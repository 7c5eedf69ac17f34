//! The paths of fleet's configuration, state and worktrees. This file creates
//! nothing.
//!
//! Some names on disk, such as `heralds`, `bell` and `relieved`, differ from the words that the
//! code uses. They must not change, because hosts and commands of older releases may still be
//! running and use the same files.

use std::ffi::OsString;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use fleet_model::{MessageId, RepoPaths, TaskId, TurnId, WorkerId};
use fleet_process::Environment;
use uuid::Uuid;

use crate::error::{Code, Error, Result};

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

/// The folder with the ledger, the locks, the logs and each task's files. All repositories share
/// it.
#[derive(Debug, Clone)]
pub struct StateDir(pub PathBuf);

impl StateDir {
    /// The SQLite database.
    pub fn ledger(&self) -> PathBuf {
        self.0.join("ledger.sqlite")
    }

    /// The folder with a wake pipe for each command that is waiting for the ledger to change.
    pub fn waiters(&self) -> PathBuf {
        self.0.join("waiters")
    }

    /// The lock that is held while a worktree is added or removed, because git cannot do two of
    /// those at once. The repository's other files are named after this one.
    pub fn repo_lock(&self, repo: &RepoPaths) -> PathBuf {
        self.0.join("repos").join(format!("{}.lock", repo_slug(repo)))
    }

    /// A record of the repository's hooks and git configuration, from the last time that they named
    /// no task's worktree.
    pub fn shared_settings(&self, repo: &RepoPaths) -> PathBuf {
        self.repo_lock(repo).with_extension("settings")
    }

    /// The lock that `fleet init` holds. Its logs are in the folder of the same name without
    /// `.lock`.
    pub fn init_lock(&self, repo: &RepoPaths) -> PathBuf {
        self.repo_lock(repo).with_extension("init.lock")
    }

    /// The lock that lets only one merge at a time run in the repository.
    pub fn merge_lock(&self, repo: &RepoPaths) -> PathBuf {
        self.repo_lock(repo).with_extension("merge.lock")
    }

    /// The lock that is held while a target moves for a batch of merges.
    pub fn batch_lock(&self, repo: &RepoPaths) -> PathBuf {
        self.repo_lock(repo).with_extension("batch.lock")
    }

    /// The lock that the process that fills the repository's pool holds.
    pub fn pool_lock(&self, repo: &RepoPaths) -> PathBuf {
        self.repo_lock(repo).with_extension("pool.lock")
    }

    /// The folder with the output of the pool's set-up commands. It owns their processes.
    pub fn pool_logs(&self, repo: &RepoPaths) -> PathBuf {
        self.repo_lock(repo).with_extension("pool")
    }

    /// The folder with the recent results of checks in clean checkouts.
    pub fn check_history(&self, repo: &RepoPaths) -> PathBuf {
        self.repo_lock(repo).with_extension("checks")
    }

    /// Held while a command compares a set of attempts, or records its winner.
    pub fn pick_lock(&self, repo: &RepoPaths) -> PathBuf {
        self.repo_lock(repo).with_extension("pick.lock")
    }

    /// The lock that the driver of the repository's goal holds.
    pub fn goal_lock(&self, repo: &RepoPaths) -> PathBuf {
        self.repo_lock(repo).with_extension("goal.lock")
    }

    /// The lock that is held for each write to GitHub, and each fetch.
    pub fn github_lock(&self, repo: &RepoPaths) -> PathBuf {
        self.repo_lock(repo).with_extension("github.lock")
    }

    /// The lock that the repository's only `fleet run` holds. The holder describes itself in the
    /// file.
    pub fn driver_lock(&self, repo: &RepoPaths) -> PathBuf {
        self.repo_lock(repo).with_extension("driver.lock")
    }

    /// The lock that every command shares while it waits on the repository's tasks.
    pub fn waiting_lock(&self, repo: &RepoPaths) -> PathBuf {
        self.repo_lock(repo).with_extension("waiting.lock")
    }

    /// What the Stop hook has reminded each main agent of, since a command last waited on the
    /// tasks.
    pub fn reminders(&self, repo: &RepoPaths) -> PathBuf {
        self.repo_lock(repo).with_extension("reminders")
    }

    /// The file that names the main agent's session that a rollover has replaced.
    pub fn rolled_over_session(&self, repo: &RepoPaths) -> PathBuf {
        self.repo_lock(repo).with_extension("relieved")
    }

    /// The file that names the task that `fleet attach` last chose when it was given no name.
    pub fn last_attached(&self, repo: &RepoPaths) -> PathBuf {
        self.repo_lock(repo).with_extension("visited")
    }

    /// The folder through which one rollover launches its successor. It is laid out like a
    /// worker's.
    pub fn rollover(&self, token: &str) -> WorkerDir {
        WorkerDir(self.0.join("rollovers").join(token))
    }

    /// The folder in which the plugin remembers how full each main agent's context has been.
    pub fn main_agents(&self) -> PathBuf {
        self.0.join("main-agents")
    }

    /// The folder that holds a [`QuestionDir`] for each `fleet notify ask` that is waiting.
    pub fn questions(&self) -> PathBuf {
        self.0.join("questions")
    }

    pub fn question(&self, id: impl Display) -> QuestionDir {
        QuestionDir(self.questions().join(id.to_string()))
    }

    /// The folder of one channel's notifier. The name `heralds` is kept for older releases.
    pub fn notifier(&self, channel: impl Display) -> NotifierDir {
        NotifierDir(self.0.join("heralds").join(channel.to_string()))
    }

    /// The lock that is held from the choice of a profile until the ledger shows that profile in
    /// use.
    pub fn routing_lock(&self) -> PathBuf {
        self.0.join("routing.lock")
    }

    /// The folder with each agent program's version, and the outcome of each release's probe.
    pub fn agent_releases(&self) -> PathBuf {
        self.0.join("releases")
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

    /// The folder that holds every task's folder.
    pub fn tasks(&self) -> PathBuf {
        self.0.join("tasks")
    }

    /// The folder of one task.
    pub fn task(&self, id: TaskId) -> TaskDir {
        TaskDir(self.tasks().join(id.to_string()))
    }
}

/// The folder of a question to the user's phone. It owns the processes of `[phone] command`.
pub struct QuestionDir(pub PathBuf);

impl QuestionDir {
    /// The lock that `fleet notify ask` holds while it waits.
    pub fn lock(&self) -> PathBuf {
        self.0.join("lock")
    }
}

/// The folder of one channel's notifier.
pub struct NotifierDir(pub PathBuf);

impl NotifierDir {
    /// The lock that the notifier holds while it works, so that only one runs.
    pub fn lock(&self) -> PathBuf {
        self.0.join("lock")
    }

    /// The file that says how the latest notification failed. It is absent after a success.
    pub fn failure(&self) -> PathBuf {
        self.0.join("failure")
    }
}

/// The folder with the files that fleet keeps for a task outside its worktree.
#[derive(Debug, Clone)]
pub struct TaskDir(pub PathBuf);

impl TaskDir {
    /// The lock that is held to launch, settle or retire the task.
    pub fn operation_lock(&self) -> PathBuf {
        self.0.join("operation.lock")
    }

    /// The lock that is held to run the task's checks, whether on its own work or on a merge.
    pub fn verify_lock(&self) -> PathBuf {
        self.0.join("verify.lock")
    }

    /// The comments that the user has written on the task's diff, and not yet sent.
    pub fn comments(&self) -> PathBuf {
        self.0.join("comments.json")
    }

    /// fleet's own copy of a message. The worker reads a copy in the worktree, which `git clean`
    /// may delete.
    pub fn message(&self, message: MessageId) -> PathBuf {
        self.0.join("messages").join(message.file_name().trim_start_matches('.'))
    }

    /// The folder with the logs of the task's checks.
    pub fn checks(&self) -> PathBuf {
        self.0.join("checks")
    }

    /// What one attempt of a headless run printed. `stream` tells its output from its errors.
    pub fn attempt_log(&self, attempt: TurnId, stream: &str) -> PathBuf {
        self.0.join("attempts").join(format!("{attempt}.{stream}"))
    }

    /// The record of the files in the worktree that the worker did not put there.
    pub fn baseline(&self) -> PathBuf {
        self.0.join("baseline.json")
    }

    /// Holds the id of the commit that the task's branch was at when this turn ended.
    pub fn turn_end(&self, turn: TurnId) -> PathBuf {
        self.0.join("turns").join(turn.to_string())
    }

    /// The log of all the task's hosts. Unlike a worker's folder, it outlasts `retire`.
    pub fn host_log(&self) -> PathBuf {
        self.0.join("host.log")
    }

    /// The output of the task's set-up commands.
    pub fn setup_log(&self) -> PathBuf {
        self.0.join("setup.log")
    }

    /// A file whose modification time is when the task's pull request was last polled.
    pub fn pr_polled(&self) -> PathBuf {
        self.0.join("pull-seen")
    }

    /// The worker's folder for temporary files, which it knows as `FLEET_SCRATCH`.
    pub fn scratch(&self) -> PathBuf {
        self.0.join("scratch")
    }

    /// The folder for files that fleet moves out of the worktree, such as ignored files at
    /// `retire`.
    pub fn archive(&self) -> PathBuf {
        self.0.join("archive")
    }

    /// The folder that holds the folder of each of the task's workers.
    pub fn workers(&self) -> PathBuf {
        self.0.join("workers")
    }

    /// The folder of one worker.
    pub fn worker(&self, id: WorkerId) -> WorkerDir {
        WorkerDir(self.workers().join(id.to_string()))
    }
}

/// The folder through which a worker's host, its agent and fleet's commands communicate.
#[derive(Debug, Clone)]
pub struct WorkerDir(pub PathBuf);

impl WorkerDir {
    /// The lock that the host holds for as long as it lives. fleet judges whether a worker is alive
    /// by this lock, and never by a pid.
    pub fn life_lock(&self) -> PathBuf {
        self.0.join("life.lock")
    }

    /// The file with the state format of the fleet that launched the host. Format 1 wrote no such
    /// file.
    pub fn format(&self) -> PathBuf {
        self.0.join("format")
    }

    /// The pipe that wakes the host. The name `bell` is kept for older releases.
    pub fn wake_pipe(&self) -> PathBuf {
        self.0.join("bell")
    }

    /// The pipe through which the host receives its agent's command line and environment.
    pub fn launch_pipe(&self) -> PathBuf {
        self.0.join("launch")
    }

    /// Claude Code's hook payloads, one JSON document a line.
    pub fn hooks(&self) -> PathBuf {
        self.0.join("hooks.jsonl")
    }

    /// The usage of Claude Code's account, as passed to its status line, one JSON document a line.
    pub fn usage(&self) -> PathBuf {
        self.0.join("usage.jsonl")
    }

    /// The cost and the context of Claude Code's session, as passed to its status line, one JSON
    /// document a line.
    pub fn session_figures(&self) -> PathBuf {
        self.0.join("figures.jsonl")
    }

    /// What a command agent piped to `fleet reply`, one JSON string a line.
    pub fn replies(&self) -> PathBuf {
        self.0.join("replies.jsonl")
    }

    /// A folder for the worker's `PATH`. It holds only a link to `fleet`, so it shadows nothing
    /// else.
    pub fn bin(&self) -> PathBuf {
        self.0.join("bin")
    }

    /// The file that says why the host gave up, for the command that is waiting for it to start.
    /// Despite its name, this is not the log, which is [`TaskDir::host_log`].
    pub fn last_error(&self) -> PathBuf {
        self.0.join("host.log")
    }

    /// The folder through which a further pane is given its command, counting from 0.
    pub fn side_pane(&self, index: usize) -> Self {
        Self(self.0.join("panes").join(index.to_string()))
    }
}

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

/// The folder for the hidden checks' output and temporary files, given that of the other checks.
pub fn hidden_logs(checks: &Path) -> PathBuf {
    checks.join("hidden")
}

/// The folder that holds files while the task's checks must not see them. It is beside the
/// worktree, and so on the same file system, so a rename is enough to move them.
pub fn set_aside_dir(worktree: &Path, task: TaskId) -> PathBuf {
    worktree.with_file_name(format!(".aside-{task}"))
}

/// The folder for the files that point an environment at one worktree, such as its Python overlay.
pub fn relocation_store(scratch: &Path, worktree: &Path) -> PathBuf {
    scratch.join(".fleet").join(worktree.file_name().unwrap_or_default())
}
