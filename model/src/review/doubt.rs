//! Doubts: reasons to think that work which has passed its checks may not deserve to.
//!
//! A doubt never rejects work. Under strict terms, an open doubt keeps the work from landing.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::base::limits::{DOUBTED_FILES, SUMMARY_CHARACTERS};
use crate::base::text::one_line;

/// A question about one commit. A commit has at most one doubt of each kind.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Doubt {
    pub kind: DoubtKind,
    /// The paths from the repository's root.
    pub files: Vec<String>,
    /// What fleet found, as a sentence that starts in lower case.
    pub detail: String,
}

impl Doubt {
    /// Makes a doubt within the size limits.
    pub fn new(kind: DoubtKind, files: &[impl AsRef<Path>], detail: &str) -> Self {
        Self { kind, files: listed_files(files), detail: one_line(detail, SUMMARY_CHARACTERS) }
    }
}

/// The paths as they are stored and printed. A long list is cut short.
pub fn listed_files(files: &[impl AsRef<Path>]) -> Vec<String> {
    files.iter().take(DOUBTED_FILES).map(|path| path.as_ref().to_string_lossy().into()).collect()
}

/// What a doubt is about. A reviewer approves a doubt by this name.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum DoubtKind {
    /// The work has changed the tests, or how they are run.
    TestsChanged,
    /// The work has changed `.fleet.toml`, or the CI that judges its pull request.
    SettingsChanged,
    /// The task needs a commit, and its commits change no file.
    NothingChanged,
    /// A commit adds what looks like a key or a password.
    Secret,
    LargeFile,
    /// The git hooks or configuration that all worktrees share have changed since the task began.
    GitSettingsChanged,
    /// The task has to prove its work, and the checks pass without that work too.
    NotProven,
}

/// Whether anybody has answered a doubt.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum DoubtStatus {
    Open,
    /// A reviewer who was shown the doubt has approved it by name, and the commit too.
    Approved,
    /// The user has run `fleet verify --accept`.
    Accepted,
}
