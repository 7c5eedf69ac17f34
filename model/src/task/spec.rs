//! What is fixed when a task is spawned, out of its worker's reach.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::accounts::{Agent, Choices, OnLimit};
use crate::base::{Branch, CommitId, RunnerKind, TaskId, TaskName};
use crate::review::{Acceptance, Helper};
use crate::worker::Headless;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    pub name: TaskName,
    pub repo: RepoPaths,
    pub base: CommitId,
    /// The full name of the branch that the base was taken from, if it was one.
    pub base_ref: Option<String>,
    pub branch: Branch,
    pub worktree: PathBuf,
    pub acceptance: Acceptance,
    /// The remote that checked work is pushed to.
    pub push_to: Option<String>,
    pub setup: Vec<String>,
    /// The first of the task's block of ports, once it has one.
    pub port: Option<u16>,
    pub silent_after: Option<Duration>,
    pub asked: Choices,
    /// What `asked` came to on the present profile.
    pub agent: Agent,
    pub on_limit: OnLimit,
    pub runner: RunnerKind,
    pub headless: Option<Headless>,
    #[serde(rename = "aide")]
    pub helper: Option<Helper>,
    /// Where the agent and the task's own checks run, from the repository's root. `None` is the root.
    #[serde(default)]
    pub dir: Option<PathBuf>,
    /// The task whose worker spawned this one, and so may change it.
    #[serde(default)]
    pub spawned_by: Option<TaskId>,
}

impl Spec {
    /// A headless run, an aide and a task that has not started have none.
    pub fn has_branch(&self) -> bool {
        !self.branch.0.is_empty()
    }

    /// Where the agent runs, and finds its messages.
    pub fn folder(&self) -> PathBuf {
        match (&self.headless, &self.dir) {
            (Some(run), _) => run.folder.clone(),
            (None, Some(dir)) => self.worktree.join(dir),
            (None, None) => self.worktree.clone(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RepoPaths {
    /// Identifies the repository from any of its worktrees.
    pub git_dir: PathBuf,
    /// The main checkout, or the folder of a bare repository.
    pub root: PathBuf,
}
