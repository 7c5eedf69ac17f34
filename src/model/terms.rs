//! What a task's work is judged by. Only the user changes it after the spawn.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Cursor, Spec, Task};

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

impl Spec {
    pub fn terms(&self) -> Terms {
        Terms { acceptance: self.acceptance.clone(), setup: self.setup.clone() }
    }

    /// The configured checks describe the whole project, so they run at its root whatever the task's folder.
    pub fn checks(&self) -> Vec<Check> {
        let configured = self.acceptance.configured().iter().map(|it| Check::at_root(it));
        let in_folder =
            |command: &String| Check { command: command.clone(), dir: self.dir.clone() };
        let mut checks = Vec::new();
        add_new(&mut checks, configured.chain(self.acceptance.checks.iter().map(in_folder)));
        checks
    }

    pub fn check_commands(&self) -> Vec<String> {
        self.checks().into_iter().map(|check| check.command).collect()
    }
}

impl Task {
    /// Whatever was concluded under the old terms is void, except that merged work stays merged.
    pub(super) fn change_terms(&mut self, terms: &Terms, cursor: Cursor) {
        self.is_set_up &= self.spec.setup == terms.setup;
        (self.spec.acceptance, self.spec.setup) = (terms.acceptance.clone(), terms.setup.clone());
        if self.retirement().is_none() && self.evidence.take().is_some() {
            self.claimed_at.get_or_insert(cursor);
        }
        if self.is_merged() {
            let checks = self.spec.checks();
            self.merges.iter_mut().for_each(|merge| merge.checks.clone_from(&checks));
        } else {
            self.landing = None;
        }
    }
}

/// Appends each of `more` that the list lacks.
pub fn add_new<T: PartialEq>(list: &mut Vec<T>, more: impl IntoIterator<Item = T>) {
    for item in more {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}
