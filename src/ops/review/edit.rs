//! Replaces the terms that a task is judged by.

use fleet_model::{Event, Task, Terms};

use crate::error::Result;
use crate::ops::context::{Context, View, refuse, view_of};
use crate::ops::recovery::lock_task;
use crate::ops::spawn;

/// `None` leaves a part as it is.
pub struct Edit {
    pub checks: Option<Vec<String>>,
    pub scope: Option<Vec<String>>,
    /// Takes the set-up, the configured checks and their time limit from the configuration again.
    pub reload: bool,
}

pub fn edit_terms(cx: &Context, task: &Task, edit: &Edit) -> Result<View> {
    let waiting = format!("{}: waiting for its checks to end", task.name());
    let _not_checked =
        cx.caller.lock_with_notice(&cx.ledger.task_dir(task).verify_lock(), waiting)?;
    let (task, _lock) = lock_task(cx, task.id)?;
    if task.spec.headless.is_some() {
        return refuse(cx, task, "it is a headless run, which has no checks");
    } else if task.retirement().is_some() && !task.is_merged() {
        let reason = format!(
            "it is retired; to judge its work anew, spawn a task with --base {}",
            task.spec.branch
        );
        return refuse(cx, task, reason);
    }
    let terms = edited_terms(cx, &task, edit)?;
    let is_unjudged = !task.wants_review()
        && terms.acceptance.checks.is_empty()
        && terms.acceptance.configured().is_empty();
    if is_unjudged && !task.is_merged() && !task.is_of_goal() {
        return refuse(
            cx,
            task,
            "its run has no review, so with no check nothing would test its work",
        );
    }
    // The repairs that the old terms cost it were not its fault.
    view_of(
        cx,
        cx.ledger.update(task.id, |_| Ok(vec![Event::TermsChanged(terms), Event::Retried]))?,
    )
}

/// A task keeps the checks that it began with, which may surprise someone who has added one since.
pub fn warn_of_new_checks(cx: &Context, task: &Task) {
    let own = task.spec.check_commands();
    let mut added = cx.config().map(|config| config.checks).unwrap_or_default();
    added.retain(|check| !own.contains(check));
    if !added.is_empty() {
        let (name, added) = (task.name(), added.join("`, `"));
        cx.caller.warn(format!("{name}: it began before the configuration had the check `{added}`, so that does not apply. To apply it: fleet edit {name} --reload"));
    }
}

fn edited_terms(cx: &Context, task: &Task, edit: &Edit) -> Result<Terms> {
    let (mut terms, config) = (task.spec.terms(), cx.config()?);
    let acceptance = &mut terms.acceptance;
    // Format 1 did not record which checks were configured, so those that are configured now are taken to be.
    if acceptance.configured_checks.is_none() {
        let configured = acceptance.checks.extract_if(.., |check| config.checks.contains(check));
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
    spawn::ensure_usable(&terms.acceptance).map(|()| terms)
}
