//! Sleeps until tasks come to rest.

use std::time::{Duration, Instant};

use fleet_model::waiting::{self, Until};
use fleet_model::{Cursor, State, Task, TaskId};

use crate::error::Result;
use crate::ledger::RECHECK;
use crate::ops::context::{self, Context, View, views_of};
use crate::ops::{lookup, recovery, review, worker};
use crate::system::files;
use crate::system::lock::Lock;

pub struct WaitOptions<'a> {
    pub names: &'a [String],
    pub until: Until,
    pub after: Cursor,
    pub verify: bool,
    pub timeout: Option<Duration>,
}

pub struct WaitResult {
    pub views: Vec<View>,
    pub cursor: Cursor,
    pub timed_out: bool,
}

pub fn wait_for_tasks(cx: &Context, wait: &WaitOptions) -> Result<WaitResult> {
    let started = Instant::now();
    let (wake_pipe, _attending) = (cx.ledger.listen()?, mark_waiting(cx)?);
    let tasks = lookup::find_tasks(cx, wait.names, false)?;
    let named: Vec<_> =
        tasks.iter().filter(|_| !wait.names.is_empty()).map(|task| task.id).collect();
    loop {
        recovery::recover_all(cx, watched(cx, &named)?)?;
        let (mut tasks, cursor) = cx.ledger.at_once(|| watched(cx, &named))?;
        tasks.retain(|task| {
            let is_no_news = (task.is_merged() || task.is_left_to_advisor()) && task.is_at_rest();
            recovery::is_users_task(task) && !(named.is_empty() && is_no_news)
        });
        let planned = tasks.iter().find(|task| task.state() == State::Planned);
        let is_driven =
            planned.map_or(Ok(false), |task| context::is_driven(&cx.ledger, &task.spec.repo))?;
        if is_driven {
            tasks.retain(|task| task.state() != State::Planned);
        }
        let left = wait.timeout.map(|timeout| timeout.saturating_sub(started.elapsed()));
        let is_over = waiting::is_over(&tasks, wait.until, wait.after, is_driven);
        if is_over || left == Some(Duration::ZERO) {
            tasks.retain(|task| waiting::is_news(task, wait.after));
            tasks.iter().try_for_each(|task| worker::remove_finished_helper(cx, task))?;
            let caller = wait.verify.then(|| context::identify_caller(cx));
            let verifies = |view: &View| caller.is_some_and(|caller| caller.may_change(&view.task));
            let views = views_of(cx, recovery::confirm_merges(cx, tasks)?)?.into_iter();
            let views =
                views.map(|view| if verifies(&view) { verify_claim(cx, view) } else { Ok(view) });
            return Ok(WaitResult {
                views: views.collect::<Result<_>>()?,
                cursor,
                timed_out: !is_over,
            });
        }
        wake_pipe.wait(Some(left.map_or(RECHECK, |left| left.min(RECHECK))));
    }
}

/// With no names, tasks that are spawned during the wait count too.
fn watched(cx: &Context, named: &[TaskId]) -> Result<Vec<Task>> {
    if named.is_empty() {
        return cx.ledger.tasks(Some(cx.scope()?), false);
    }
    named.iter().filter_map(|id| cx.ledger.try_task(*id).transpose()).collect()
}

fn verify_claim(cx: &Context, view: View) -> Result<View> {
    let is_due = view.task.has_unexamined_claim(view.head.as_ref()) || view.push_error().is_some();
    if view.task.state() == State::Done
        && is_due
        && view.task.spec.headless.is_none()
        && !view.task.is_of_goal()
    {
        review::verify(cx, &view.task)
    } else {
        Ok(view)
    }
}

/// While this is held, something waits on the repository's tasks.
fn mark_waiting(cx: &Context) -> Result<Option<Lock>> {
    let Ok(repo) = cx.repo_paths() else { return Ok(None) };
    files::remove_tree(&cx.ledger.dir.reminders(&repo))?;
    Lock::acquire_shared(&cx.ledger.dir.waiting_lock(&repo)).map(Some)
}
