//! Carries out `fleet wait`: sleeps until tasks become idle.
//!
//! The model's `waiting` module has the rules for when a wait is over.

use std::time::{Duration, Instant};

use fleet_model::waiting::{self, Until};
use fleet_model::{Cursor, State, Task, TaskId};

use crate::error::Result;
use crate::ledger::{RECHECK, Retired};
use crate::ops::context::{self, Context, View, views_of};
use crate::ops::{lookup, recovery, review, worker};
use crate::system::files;
use crate::system::lock::Lock;

/// The options of `fleet wait`.
pub struct WaitOptions<'a> {
    /// The tasks to wait for. An empty list means all of the repository's tasks.
    pub names: &'a [String],
    pub until: Until,
    /// A task that became idle at or before this event is not reported again.
    pub after: Cursor,
    /// Whether to run the checks of each task that claims to be done.
    pub verify: bool,
    pub timeout: Option<Duration>,
}

/// How a wait ended.
pub struct WaitResult {
    /// The tasks that have become idle or silent since `after`.
    pub views: Vec<View>,
    /// The ledger's position when the tasks were read. Pass it as `after` to the next wait.
    pub cursor: Cursor,
    pub timed_out: bool,
}

/// Blocks until the condition `options.until` holds, or the time is up.
pub fn wait_for_tasks(cx: &Context, options: &WaitOptions) -> Result<WaitResult> {
    let started = Instant::now();
    let wake_pipe = cx.ledger.listen()?;
    let _waiting_lock = mark_waiting(cx)?;
    let tasks = lookup::find_tasks(cx, options.names, Retired::Exclude)?;
    let named: Vec<_> = if options.names.is_empty() {
        Vec::new()
    } else {
        tasks.iter().map(|task| task.id).collect()
    };
    loop {
        recovery::recover_all(cx, watched(cx, &named)?)?;
        let (mut tasks, cursor) = cx.ledger.read_snapshot(|| watched(cx, &named))?;
        // Helpers are never reported. A task that leaves the user nothing to do is reported only if
        // it was named.
        tasks.retain(|task| {
            let needs_nothing =
                (task.is_merged() || task.is_left_to_advisor() || task.awaits_earlier_tasks())
                    && task.is_at_rest();
            recovery::is_users_task(task) && !(named.is_empty() && needs_nothing)
        });
        // A planned task counts as idle only if there is no driver that can start it.
        let may_start =
            |task: &Task| task.state() == State::Planned && task.step_failure().is_none();
        let more_will_start = match tasks.iter().find(|task| may_start(task)) {
            Some(planned) => context::is_driven(&cx.ledger, &planned.spec.repo)?,
            None => false,
        };
        if more_will_start {
            tasks.retain(|task| !may_start(task));
        }
        let time_left = options.timeout.map(|timeout| timeout.saturating_sub(started.elapsed()));
        let is_over = waiting::should_return(&tasks, options.until, options.after, more_will_start);
        if is_over || time_left == Some(Duration::ZERO) {
            let views = views_to_report(cx, tasks, options)?;
            return Ok(WaitResult { views, cursor, timed_out: !is_over });
        }
        wake_pipe.wait(Some(time_left.map_or(RECHECK, |left| left.min(RECHECK))));
    }
}

/// Returns the tasks that have become idle or silent since `options.after`. With `options.verify`,
/// it first verifies those that the caller may change.
fn views_to_report(cx: &Context, mut tasks: Vec<Task>, options: &WaitOptions) -> Result<Vec<View>> {
    tasks.retain(|task| waiting::is_news(task, options.after));
    for task in &tasks {
        worker::remove_finished_helper(cx, task)?;
    }
    let verifier = options.verify.then(|| context::identify_caller(cx));
    let views = views_of(cx, recovery::confirm_merges(cx, tasks)?)?;
    let verified = |view: View| match verifier {
        Some(caller) if caller.may_change(&view.task) => verify_claim(cx, view),
        _ => Ok(view),
    };
    views.into_iter().map(verified).collect()
}

/// Reads the named tasks, or else all of the repository's, including any spawned during the wait.
fn watched(cx: &Context, named: &[TaskId]) -> Result<Vec<Task>> {
    if named.is_empty() {
        return cx.ledger.tasks(Some(cx.scope()?), Retired::Exclude);
    }
    named.iter().filter_map(|id| cx.ledger.try_task(*id).transpose()).collect()
}

/// Verifies a task that is done, if its claim has not been checked or its last push failed.
/// A headless run has nothing to verify, and a goal's tasks are verified by the goal's driver.
fn verify_claim(cx: &Context, view: View) -> Result<View> {
    let is_due = view.task.needs_verification(view.head.as_ref()) || view.push_error().is_some();
    if view.task.state() == State::Done
        && is_due
        && !view.task.spec.is_headless()
        && !view.task.belongs_to_goal()
    {
        review::verify(cx, &view.task)
    } else {
        Ok(view)
    }
}

/// Takes the shared lock that tells the main agent's stop hook that someone waits on the
/// repository's tasks, and clears that hook's record of reminders. `None` outside a repository.
fn mark_waiting(cx: &Context) -> Result<Option<Lock>> {
    let Ok(repo) = cx.repo_paths() else { return Ok(None) };
    files::remove_tree(&cx.ledger.dir.reminders(&repo))?;
    Lock::acquire_shared(&cx.ledger.dir.waiting_lock(&repo)).map(Some)
}
