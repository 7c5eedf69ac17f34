//! What a task's work is judged by. After the spawn, only the user can change these terms.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::add_new;

/// The conditions that a task's work must meet to pass verification.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Acceptance {
    /// Whether the task must have a commit of its own.
    pub needs_commit: bool,
    /// Patterns for the paths that the task may change. An empty list allows every path.
    pub scope: Vec<String>,
    /// The task's own checks, from flags or a plan.
    pub checks: Vec<String>,
    /// The checks from config.toml and .fleet.toml. `None` means that the task was stored in format
    /// 1, which keeps these in `checks`.
    #[serde(default)]
    pub configured_checks: Option<Vec<String>>,
    /// How long each check or set-up command may run.
    pub check_timeout: Duration,
}

impl Acceptance {
    /// The checks from the configuration, as far as they are stored apart from the task's own.
    pub fn configured(&self) -> &[String] {
        self.configured_checks.as_deref().unwrap_or_default()
    }

    /// Adds the configured checks that the task does not have yet.
    pub fn add_configured(&mut self, checks: &[String]) {
        // A task stored in format 1 keeps its configured checks in `checks`.
        let is_missing =
            |check: &&String| self.configured_checks.is_some() || !self.checks.contains(check);
        let missing: Vec<_> = checks.iter().filter(is_missing).cloned().collect();
        if !missing.is_empty() {
            add_new(self.configured_checks.get_or_insert_default(), missing);
        }
    }
}

/// A check command, and the folder of a checkout that it runs in.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    pub command: String,
    /// The folder, relative to the repository's root. `None` is the root.
    pub dir: Option<PathBuf>,
}

impl Check {
    pub fn at_root(command: &str) -> Self {
        Self { command: command.into(), dir: None }
    }
}

/// The part of a task's spec that can be replaced after the spawn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub acceptance: Acceptance,
    /// The commands that prepare a checkout.
    pub setup: Vec<String>,
}
