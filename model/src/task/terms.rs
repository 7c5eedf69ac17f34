//! How a task's terms are read and changed.

use super::{Spec, Task};
use crate::base::{Cursor, add_new};
use crate::review::{Check, Terms};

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
    pub(crate) fn change_terms(&mut self, terms: &Terms, cursor: Cursor) {
        self.session.is_set_up &= self.spec.setup == terms.setup;
        (self.spec.acceptance, self.spec.setup) = (terms.acceptance.clone(), terms.setup.clone());
        if self.retirement().is_none() && self.verification.evidence.take().is_some() {
            self.verification.claimed_at.get_or_insert(cursor);
        }
        if self.is_merged() {
            let checks = self.spec.checks();
            self.merging.merges.iter_mut().for_each(|merge| merge.checks.clone_from(&checks));
        } else {
            self.merging.landing = None;
        }
    }
}
