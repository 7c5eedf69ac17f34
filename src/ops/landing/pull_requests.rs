//! Keeps the ledger's record of each pull request up to date.
//!
//! A [`PrSnapshot`] is the status and CI result that fleet last saw on GitHub. When a snapshot
//! shows that the pull request was merged, by fleet or by a person, the task is recorded as merged.

use std::time::Duration;
use std::{panic, thread};

use fleet_model::{
    Ci, CommitId, Event, IssueNumber, Landing, MergeStage, PrPush, PrSnapshot, PrStatus, Task,
};
use fleet_process::Environment;
use jiff::Timestamp;

use crate::config::Ship;
use crate::error::Result;
use crate::git::Repo;
use crate::github::GitHub;
use crate::ops::context::{Context, view_of};
use crate::system::files;

/// Which open pull requests GitHub is asked about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PrRefresh {
    /// Those that fleet has not looked at within `ship.poll`.
    Stale,
    All,
}

/// How long CI may take to begin. Until then, fleet cannot tell that a repository has no CI.
const CI_START_TIMEOUT: Duration = Duration::from_mins(5);

/// How many pull requests are polled in parallel.
const PARALLEL_POLLS: usize = 8;

/// Polls the open pull requests of `tasks`, and returns the updated tasks. If GitHub cannot be
/// asked, it warns and keeps the last snapshot.
pub fn refresh_prs(cx: &Context, mut tasks: Vec<Task>, which: PrRefresh) -> Result<Vec<Task>> {
    if !tasks.iter().any(|task| task.open_pr().is_some()) {
        return Ok(tasks);
    }
    let settings = cx.users_config()?.ship;
    // A marker file's modification time says when the pull request was last polled.
    let age = |task: &Task| {
        cx.ledger.task_dir(task).pr_polled().metadata().ok()?.modified().ok()?.elapsed().ok()
    };
    let is_due = |task: &&mut Task| {
        task.open_pr().is_some()
            && (which == PrRefresh::All || age(task).is_none_or(|age| age >= settings.poll))
    };
    let mut due: Vec<_> = tasks.iter_mut().filter(is_due).collect();
    for task in &due {
        files::replace(&cx.ledger.task_dir(task).pr_polled(), "")?;
    }
    let env = cx.env();
    for batch in due.chunks_mut(PARALLEL_POLLS) {
        let results: Vec<_> = thread::scope(|scope| {
            let polls: Vec<_> =
                batch.iter().map(|task| scope.spawn(|| poll_pr(env, task, &settings))).collect();
            polls
                .into_iter()
                .map(|poll| poll.join().unwrap_or_else(|payload| panic::resume_unwind(payload)))
                .collect()
        });
        for (task, result) in batch.iter_mut().zip(results) {
            match result {
                Ok(Some(snapshot)) => {
                    // A snapshot that another process recorded during the poll is at least as new.
                    let is_fresh = |now: &Task| now.remote.pr == task.remote.pr;
                    **task = record_snapshot_if(cx, task, snapshot, is_fresh)?;
                }
                Ok(None) => {}
                Err(error) => {
                    let name = task.name();
                    cx.caller.warn(format!("{name}: its pull request may have changed: {error}"));
                }
            }
        }
    }
    Ok(tasks)
}

/// Records a snapshot that differs from the last, and marks the task as merged if its pull request
/// is. Ignores the snapshot if the task has been shipped again since `task` was read.
pub(super) fn record_snapshot(cx: &Context, task: &Task, snapshot: PrSnapshot) -> Result<Task> {
    record_snapshot_if(cx, task, snapshot, |_| true)
}

/// As [`record_snapshot`], if `is_fresh` also holds for the task as it is within the transaction.
fn record_snapshot_if(
    cx: &Context,
    task: &Task,
    snapshot: PrSnapshot,
    is_fresh: impl Fn(&Task) -> bool,
) -> Result<Task> {
    let is_news = |now: &Task| {
        is_fresh(now)
            && now.remote.shipped_at == task.remote.shipped_at
            && now.open_pr().is_some_and(|old| *old != snapshot)
    };
    let task = cx.ledger.update(task.id, |now| {
        Ok(Vec::from_iter(is_news(now).then(|| Event::PullSeen(snapshot.clone()))))
    })?;
    land_if_merged(cx, task)
}

/// Records the task as merged if its pull request is merged and the task is idle. A task with newer
/// commits than those that were shipped still has work to land, so it is left as it is.
pub(super) fn land_if_merged(cx: &Context, task: Task) -> Result<Task> {
    let view = view_of(cx, task)?;
    let (Some(PrSnapshot { status: PrStatus::Merged(commit), shipped, .. }), Some(pr_push)) =
        (&view.task.remote.pr, &view.task.remote.pr_push)
    else {
        return Ok(view.task);
    };
    let landing =
        Landing::new(shipped.clone(), pr_push.into.clone(), MergeStage::Merged(commit.clone()));
    let has_landed =
        |now: &Task| view.head.as_ref() == Some(shipped) && now.is_at_rest() && !now.is_merged();
    cx.ledger.update(view.task.id, |now| {
        Ok(if has_landed(now) { landing.into_events() } else { Vec::new() })
    })
}

/// Fetches a new snapshot. Returns `None` if the task has no pull request, or if a newer commit is
/// being shipped. If GitHub still fails once pending CI is out of time, the CI counts as stalled.
fn poll_pr(env: &Environment, task: &Task, settings: &Ship) -> Result<Option<PrSnapshot>> {
    let (Some(old), Some(pr_push)) = (&task.remote.pr, &task.remote.pr_push) else {
        return Ok(None);
    };
    let github = GitHub::quick_reader(&pr_push.github_repo, env);
    let fetched = fetch_snapshot(env, &github, task, pr_push, old.number, settings);
    if old.shipped != pr_push.head {
        return Ok(None);
    }
    match fetched {
        Err(error) if old.is_pending() && age_of(pr_push) > settings.ci_timeout => {
            Ok(Some(PrSnapshot { ci: Ci::Stalled(error.message), ..old.clone() }))
        }
        fetched => fetched.map(Some),
    }
}

/// Asks GitHub for the status of pull request `number`, and for the CI result of the pushed commit.
pub(super) fn fetch_snapshot(
    env: &Environment,
    github: &GitHub,
    task: &Task,
    pr_push: &PrPush,
    number: IssueNumber,
    settings: &Ship,
) -> Result<PrSnapshot> {
    let PrPush { head, github_repo, .. } = pr_push;
    let found = github.pull(number)?;
    let repo = Repo::new(&task.spec.repo, env);
    let lacks_our_work =
        |merged: &CommitId| merged != head && repo.is_ancestor(merged, head).unwrap_or(false);
    let (status, ci) = match found.status(pr_push) {
        // The remote has fleet's commit, and the pull request takes a few moments to show it.
        PrStatus::Moved(_)
            if repo.remote_tip(&github_repo.remote, &task.spec.branch)?.as_ref() == Some(head) =>
        {
            (PrStatus::Open, Ci::Pending)
        }
        // Someone merged the pull request at an older commit, so the pushed work has not landed.
        PrStatus::Merged(_) if lacks_our_work(found.head()) => (PrStatus::Closed, Ci::Pending),
        PrStatus::Open => {
            (PrStatus::Open, ci_within_deadline(github.ci(head)?, age_of(pr_push), settings))
        }
        status => {
            let last = task.remote.pr.as_ref().filter(|old| old.shipped == *head);
            (status, last.map_or(Ci::Pending, |old| old.ci.clone()))
        }
    };
    Ok(PrSnapshot { number, url: found.html_url, shipped: head.clone(), status, ci })
}

/// Turns CI that has taken too long into `Stalled`. `ci` is `None` if nothing has begun to run.
fn ci_within_deadline(ci: Option<Ci>, waited: Duration, settings: &Ship) -> Ci {
    match ci {
        None if waited > CI_START_TIMEOUT.min(settings.ci_timeout) => {
            Ci::Stalled("nothing has run on it".into())
        }
        Some(Ci::Pending) if waited > settings.ci_timeout => {
            Ci::Stalled("it has outlasted `ship.ci_timeout`".into())
        }
        ci => ci.unwrap_or(Ci::Pending),
    }
}

/// Returns how long ago the commit was shipped.
pub(super) fn age_of(pr_push: &PrPush) -> Duration {
    Timestamp::now().duration_since(pr_push.at).try_into().unwrap_or_default()
}
