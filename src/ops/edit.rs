//! Replaces the terms that a task is judged by.

use super::spawn::ensure_usable;
use super::{Fleet, View};
use crate::error::Result;
use fleet_model::{Event, Task, Terms};

/// `None` leaves a part as it is.
pub struct Edit {
    pub checks: Option<Vec<String>>,
    pub scope: Option<Vec<String>>,
    /// Takes the set-up, the configured checks and their time limit from the configuration again.
    pub reload: bool,
}

impl Fleet {
    pub fn edit(&self, task: &Task, edit: &Edit) -> Result<View> {
        let waiting = format!("{}: waiting for its checks to end", task.name());
        let _not_checked = self.lock_with_notice(&self.task_dir(task).verify_lock(), waiting)?;
        let (task, _lock) = self.lock_task(task.id)?;
        if task.spec.headless.is_some() {
            return self.refuse(task, "it is a headless run, which has no checks");
        } else if task.retirement().is_some() && !task.is_merged() {
            let reason = format!(
                "it is retired; to judge its work anew, spawn a task with --base {}",
                task.spec.branch
            );
            return self.refuse(task, reason);
        }
        let terms = self.edited_terms(&task, edit)?;
        let is_unjudged = !task.wants_review()
            && terms.acceptance.checks.is_empty()
            && terms.acceptance.configured().is_empty();
        if is_unjudged && !task.is_merged() && !task.is_of_goal() {
            return self.refuse(
                task,
                "its run has no review, so with no check nothing would test its work",
            );
        }
        // The repairs that the old terms cost it were not its fault.
        self.view(
            self.ledger
                .update(task.id, |_| Ok(vec![Event::TermsChanged(terms), Event::Retried]))?,
        )
    }

    /// A task keeps the checks that it began with, which may surprise someone who has added one since.
    pub(super) fn warn_of_new_checks(&self, task: &Task) {
        let own = task.spec.check_commands();
        let mut added = self.config().map(|config| config.checks).unwrap_or_default();
        added.retain(|check| !own.contains(check));
        if !added.is_empty() {
            let (name, added) = (task.name(), added.join("`, `"));
            self.say(format!("warning: {name}: it began before the configuration had the check `{added}`, so that does not apply. To apply it: fleet edit {name} --reload"));
        }
    }

    /// The same for set-up, which someone may have mended after it failed.
    pub(super) fn warn_of_new_setup(&self, task: &Task) {
        if self.config().is_ok_and(|config| config.setup != task.spec.setup) {
            let name = task.name();
            self.say(format!("warning: {name}: it keeps the set-up that it began with. To use the one in the configuration: fleet edit {name} --reload"));
        }
    }

    fn edited_terms(&self, task: &Task, edit: &Edit) -> Result<Terms> {
        let (mut terms, config) = (task.spec.terms(), self.config()?);
        let acceptance = &mut terms.acceptance;
        // Format 1 did not record which checks were configured, so those that are configured now are taken to be.
        if acceptance.configured_checks.is_none() {
            let configured =
                acceptance.checks.extract_if(.., |check| config.checks.contains(check));
            acceptance.configured_checks = Some(configured.collect());
        }
        if let Some(checks) = &edit.checks {
            acceptance.checks.clone_from(checks);
        }
        if let Some(scope) = &edit.scope {
            acceptance.scope.clone_from(scope);
        }
        if edit.reload {
            (acceptance.configured_checks, acceptance.check_timeout) =
                (Some(config.checks), config.check_timeout);
            terms.setup = config.setup;
        }
        ensure_usable(&terms.acceptance).map(|()| terms)
    }
}
