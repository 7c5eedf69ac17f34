//! What fleet saw for itself, each piece bound to one commit.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::base::{CommitId, text};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub head: CommitId,
    pub rejection: Option<String>,
    pub checks: Vec<CheckResult>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckResult {
    pub command: String,
    pub outcome: CheckOutcome,
    pub millis: u64,
    pub log: PathBuf,
    /// Where it ran, from the repository's root. `None` is the root.
    #[serde(default)]
    pub dir: Option<PathBuf>,
    /// The tracked files that it changed.
    #[serde(default)]
    pub rewrote: Vec<PathBuf>,
    /// Whether it failed for want of a program or a module, as when set-up is missing.
    #[serde(default)]
    pub lacks_dependency: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckOutcome {
    /// As a shell reports it: 128 plus the signal for a killed command.
    Exited(i32),
    TimedOut,
}

impl CheckResult {
    pub fn passed(&self) -> bool {
        self.outcome == CheckOutcome::Exited(0)
    }

    /// Says which of them failed, if any did.
    pub fn failures(checks: &[Self]) -> Option<String> {
        let failed: Vec<_> = checks.iter().filter(|it| !it.passed()).map(Self::describe).collect();
        (!failed.is_empty()).then(|| failed.join("; "))
    }

    pub fn describe(&self) -> String {
        let place =
            self.dir.as_ref().map(|dir| format!(" in {}", dir.display())).unwrap_or_default();
        let outcome = match self.outcome {
            CheckOutcome::Exited(0) => "passed".into(),
            CheckOutcome::Exited(code) => format!("failed with exit code {code}"),
            CheckOutcome::TimedOut => "timed out".into(),
        };
        let rewrote = match &self.rewrote[..] {
            [] => String::new(),
            files => format!(" and rewrote {}", text::some_paths(files)),
        };
        format!("`{}`{place} {outcome}{rewrote}", self.command)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Push {
    pub head: CommitId,
    pub error: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Claimed,
    Checked,
    Approved,
    Rejected,
}

impl Verdict {
    pub fn is_proven(self) -> bool {
        matches!(self, Self::Checked | Self::Approved)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Flake {
    pub command: String,
    pub commit: CommitId,
}
