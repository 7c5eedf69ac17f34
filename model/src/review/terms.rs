//! What a task's work is judged by. Only the user changes it after the spawn.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::base::add_new;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Acceptance {
    pub needs_commit: bool,
    pub scope: Vec<String>,
    /// The task's own checks, from flags or a plan.
    pub checks: Vec<String>,
    /// The checks from config.toml and .fleet.toml. `None` in a task of format 1, which has them
    /// among its own.
    #[serde(default)]
    pub configured_checks: Option<Vec<String>>,
    pub check_timeout: Duration,
}

/// A command, and where in a checkout it runs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    pub command: String,
    /// From the repository's root. `None` is the root.
    pub dir: Option<PathBuf>,
}

/// The part of a spec that can be replaced.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub acceptance: Acceptance,
    pub setup: Vec<String>,
}

impl Check {
    pub fn at_root(command: &str) -> Self {
        Self { command: command.into(), dir: None }
    }
}

impl Acceptance {
    pub fn configured(&self) -> &[String] {
        self.configured_checks.as_deref().unwrap_or_default()
    }

    pub fn add_configured(&mut self, checks: &[String]) {
        // A task of format 1 has them already, among its own.
        let is_missing =
            |check: &&String| self.configured_checks.is_some() || !self.checks.contains(check);
        let missing: Vec<_> = checks.iter().filter(is_missing).cloned().collect();
        if !missing.is_empty() {
            add_new(self.configured_checks.get_or_insert_default(), missing);
        }
    }
}
