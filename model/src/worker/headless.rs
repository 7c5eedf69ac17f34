//! A run of `fleet exec` or `fleet fanout`, which has no pane.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// A run with no pane, branch or worktree. Its spec's `worktree` is a path where nothing is, so
/// that nothing which clears worktrees away can ever reach the user's folder.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Headless {
    pub folder: PathBuf,
    pub artifact: Option<PathBuf>,
}

/// How a headless run ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HeadlessResult {
    pub outcome: HeadlessOutcome,
    pub summary: String,
    pub resets_at: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HeadlessOutcome {
    Succeeded,
    Failed,
    Limited,
    TimedOut,
}
