//! Changes a task's terms: the checks, scope and set-up by which its work is judged.

use fleet_model::{Event, Task, Terms, add_new};

use crate::error::Result;
use crate::ops::context::{Context, View, refuse, view_of};
use crate::ops::recovery::lock_task;
use crate::ops::spawn;

/// A change to a task's terms. A field that is `None` leaves that part as it is.
pub struct Edit {
    pub checks: Option<Vec<String>>,
    pub scope: Option<Vec<String>>,
    pub hidden_checks: Option<Vec<String>>,
    /// The task's own protected paths. Those of the configuration stay.
    pub protect: Option<Vec<String>>,
    pub strict: Option<bool>,
    pub prove: Option<bool>,
    /// Whether to take the set-up, the configured checks and their time limit from the
    /// configuration again, and to add its safeguards.
    pub reload: bool,
}

/// Applies an edit to the task's terms, after waiting for any running checks to end. Refuses an
/// edit that would leave the task's work with neither a check nor a review.
pub fn edit_terms(cx: &Context, task: &Task, edit: &Edit) -> Result<View> {
    let waiting = format!("{}: waiting for its checks to end", task.name());
    let _verify_lock =
        cx.caller.lock_with_notice(&cx.ledger.task_dir(task).verify_lock(), waiting)?;
    let (task, _lock) = lock_task(cx, task.id)?;
    if task.spec.is_headless() {
        return refuse(cx, task, "it is a headless run, which has no checks");
    }
    if task.retirement().is_some() && !task.is_merged() {
        let reason = format!(
            "it is retired; to judge its work anew, spawn a task with --base {}",
            task.spec.branch
        );
        return refuse(cx, task, reason);
    }
    let terms = edited_terms(cx, &task, edit)?;
    let is_unjudged = !task.wants_review()
        && terms.acceptance.checks.is_empty()
        && terms.acceptance.hidden_checks.is_empty()
        && terms.acceptance.configured().is_empty();
    if is_unjudged && !task.is_merged() && !task.belongs_to_goal() {
        let reason = "its run has no review, so with no check nothing would test its work";
        return refuse(cx, task, reason);
    }
    // `Retried` renews the repair budget, because the old terms may have caused the repairs so far.
    let events = vec![Event::TermsChanged(terms), Event::Retried];
    view_of(cx, cx.ledger.update(task.id, |_| Ok(events))?)
}

/// Warns if the configuration has checks that the task lacks. A task keeps the checks that it began
/// with, which may surprise a user who has added a check since.
pub fn warn_of_new_checks(cx: &Context, task: &Task) {
    let own = task.spec.check_commands();
    let mut added = cx.config().map(|config| config.checks).unwrap_or_default();
    added.retain(|check| !own.contains(check));
    if !added.is_empty() {
        let name = task.name();
        let added = added.join("`, `");
        cx.caller.warn(format!(
            "{name}: it began before the configuration had the check `{added}`, \
             so that does not apply. To apply it: fleet edit {name} --reload"
        ));
    }
}

/// The task's terms with the edit applied. Fails if the new checks or scope are unusable.
fn edited_terms(cx: &Context, task: &Task, edit: &Edit) -> Result<Terms> {
    let mut terms = task.spec.terms();
    let config = cx.config()?;
    let acceptance = &mut terms.acceptance;
    // Ledger format 1 did not record which of a task's checks came from the configuration. For such
    // a task, assume that they are the checks that the configuration has now.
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
    if let Some(checks) = &edit.hidden_checks {
        acceptance.hidden_checks.clone_from(checks);
    }
    if let Some(globs) = &edit.protect {
        acceptance.protected.clone_from(globs);
    }
    if edit.reload || edit.protect.is_some() {
        add_new(&mut acceptance.protected, config.protect);
    }
    acceptance.is_strict =
        edit.strict.unwrap_or(acceptance.is_strict || (edit.reload && config.strict));
    acceptance.needs_proof = edit.prove.unwrap_or(acceptance.needs_proof);
    if edit.reload {
        acceptance.test_files = config.test_files;
        acceptance.configured_checks = Some(config.checks);
        acceptance.check_timeout = config.check_timeout;
        terms.setup = crate::config::SetupEntry::commands(&config.setup);
    }
    spawn::ensure_usable(&terms.acceptance)?;
    Ok(terms)
}
