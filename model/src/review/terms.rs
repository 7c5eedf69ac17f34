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
    /// Whether changed test files cause a further run of the checks, and an open doubt keeps the
    /// work from landing.
    #[serde(default)]
    pub is_strict: bool,
    /// Patterns for the paths that the task may not change.
    #[serde(default)]
    pub protected: Vec<String>,
    /// The checks whose text and output are kept from the worker.
    #[serde(default)]
    pub hidden_checks: Vec<String>,
    /// Whether some check must fail with the task's tests on the base's code.
    #[serde(default)]
    pub needs_proof: bool,
    /// The configured patterns for test files, which add to the usual ones.
    #[serde(default)]
    pub test_files: Vec<String>,
}

impl Acceptance {
    /// The checks from the configuration, as far as they are stored apart from the task's own.
    pub fn configured(&self) -> &[String] {
        self.configured_checks.as_deref().unwrap_or_default()
    }

    /// Adds each safeguard that `other` has, and takes none away.
    pub fn add_safeguards(&mut self, other: &Self) {
        self.is_strict |= other.is_strict;
        self.needs_proof |= other.needs_proof;
        add_new(&mut self.protected, other.protected.iter().cloned());
        add_new(&mut self.hidden_checks, other.hidden_checks.iter().cloned());
        add_new(&mut self.test_files, other.test_files.iter().cloned());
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
    /// What a hidden check is called in place of its command. `None` for any other check.
    #[serde(default)]
    pub hidden_as: Option<String>,
}

impl Check {
    pub fn at_root(command: &str) -> Self {
        Self { command: command.into(), dir: None, hidden_as: None }
    }

    /// Whether the command names the task or its scratch folder, so that its result says nothing of any
    /// other task.
    pub fn is_for_one_task(&self) -> bool {
        ["FLEET_TASK", "FLEET_SCRATCH"].iter().any(|name| self.command.contains(name))
    }

    /// The text by which the check may be shown to anyone.
    pub fn label(&self) -> &str {
        self.hidden_as.as_ref().unwrap_or(&self.command)
    }
}

/// The part of a task's spec that can be replaced after the spawn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub acceptance: Acceptance,
    /// The commands that prepare a checkout.
    pub setup: Vec<String>,
}
