//! How a task's terms are read and changed.

use super::{Spec, Task};
use crate::base::{Cursor, add_new};
use crate::review::{Check, Terms};

impl Spec {
    pub fn terms(&self) -> Terms {
        Terms { acceptance: self.acceptance.clone(), setup: self.setup.clone() }
    }

    /// The checks that a worker may see: the configured ones and then the task's own. The first
    /// describe the whole project, so they run at its root even if the task works in a subfolder.
    pub fn checks(&self) -> Vec<Check> {
        let configured = self.acceptance.configured().iter().map(|it| Check::at_root(it));
        let in_folder =
            |command: &String| Check { dir: self.dir.clone(), ..Check::at_root(command) };
        let mut checks = Vec::new();
        add_new(&mut checks, configured.chain(self.acceptance.checks.iter().map(in_folder)));
        checks
    }

    pub fn hidden_checks(&self) -> Vec<Check> {
        let hidden = |(command, nth): (&String, u32)| Check {
            command: command.clone(),
            dir: self.dir.clone(),
            hidden_as: Some(format!("hidden check {nth}")),
        };
        self.acceptance.hidden_checks.iter().zip(1..).map(hidden).collect()
    }

    /// Every check that the work has to pass.
    pub fn checks_with_hidden(&self) -> Vec<Check> {
        [self.checks(), self.hidden_checks()].concat()
    }

    pub fn check_commands(&self) -> Vec<String> {
        self.checks().into_iter().map(|check| check.command).collect()
    }
}

impl Task {
    /// Replaces the terms, and discards the evidence and any failed merge from the old terms.
    /// Merged work stays merged.
    pub(super) fn change_terms(&mut self, terms: &Terms, cursor: Cursor) {
        if self.spec.setup != terms.setup {
            self.session.is_set_up = false;
        }
        self.spec.acceptance = terms.acceptance.clone();
        self.spec.setup = terms.setup.clone();
        self.withdraw_verification();
        // The verdict falls back to `claimed`, even for work that was verified without a DONE.
        if self.retirement().is_none() && self.verification.evidence.is_some() {
            self.verification.evidence = None;
            self.verification.claimed_at.get_or_insert(cursor);
        }
        if self.is_merged() {
            for merge in &mut self.merging.merges {
                merge.checks = self.spec.checks_with_hidden();
            }
        } else {
            self.merging.landing = None;
        }
    }
}
