//! A task's life, from planned to retired.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::base::CommitId;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Planned,
    /// No worker has ever run, so the task can be undone without loss.
    Spawning,
    Active,
    Retiring(Retirement),
    Retired(Retirement),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Retirement {
    pub head: Option<CommitId>,
    /// Paths in the worktree that move to the archive.
    pub keep: Vec<PathBuf>,
    pub rescue_refs: Vec<String>,
    pub abandoned: bool,
}
