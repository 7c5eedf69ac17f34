//! Follows pull requests: their CI, and a merge that was made elsewhere.

use std::time::Duration;

use fleet_model::{
    Ci, CommitId, Event, Landing, MergeStage, Number, PrPush, PrSnapshot, PrStatus, Task,
};
use fleet_process::Environment;
use jiff::Timestamp;

use crate::config::Ship;
use crate::error::Result;
use crate::git::Repo;
use crate::github::GitHub;
use crate::ops::context::{Context, view_of};
use crate::system::files;

/// A repository with no CI looks like one whose CI has yet to begin.
const FOR_CI_TO_BEGIN: Duration = Duration::from_mins(5);

const AT_ONCE: usize = 8;

/// Brings open pull requests up to date: all, or only those not seen within `ship.poll`.
/// Where GitHub cannot be asked, the last news stands.
pub fn refresh_prs(cx: &Context, mut tasks: Vec<Task>, all: bool) -> Result<Vec<Task>> {
    if !tasks.iter().any(|task| task.open_pr().is_some()) {
        return Ok(tasks);
    }
    let terms = cx.users_config()?.ship;
    let age = |task: &Task| {
        cx.ledger.task_dir(task).pr_polled().metadata().ok()?.modified().ok()?.elapsed().ok()
    };
    let is_due = |task: &&mut Task| {
        task.open_pr().is_some() && (all || age(task).is_none_or(|age| age >= terms.poll))
    };
    let mut due: Vec<_> = tasks.iter_mut().filter(is_due).collect();
    for task in &due {
        files::replace(&cx.ledger.task_dir(task).pr_polled(), "")?;
    }
    let env = cx.env();
    for some in due.chunks_mut(AT_ONCE) {
        let seen: Vec<_> = std::thread::scope(|threads| {
            let looks: Vec<_> =
                some.iter().map(|task| threads.spawn(|| poll_pr(env, task, &terms))).collect();
            looks
                .into_iter()
                .map(|look| look.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        });
        for (task, seen) in some.iter_mut().zip(seen) {
            match seen {
                // Whatever was recorded during the look is at least as new.
                Ok(Some(pull)) => {
                    **task =
                        record_snapshot_if(cx, task, pull, |now| now.remote.pr == task.remote.pr)?
                }
                Ok(None) => {}
                Err(error) => cx
                    .caller
                    .warn(format!("{}: its pull request may have changed: {error}", task.name())),
            }
        }
    }
    Ok(tasks)
}

/// A sight from before a later shipment is dropped.
pub(super) fn record_snapshot(cx: &Context, task: &Task, pull: PrSnapshot) -> Result<Task> {
    record_snapshot_if(cx, task, pull, |_| true)
}

fn record_snapshot_if(
    cx: &Context,
    task: &Task,
    pull: PrSnapshot,
    is_fresh: impl Fn(&Task) -> bool,
) -> Result<Task> {
    let is_news = |now: &Task| {
        is_fresh(now)
            && now.remote.shipped_at == task.remote.shipped_at
            && now.open_pr().is_some_and(|old| *old != pull)
    };
    let task = cx.ledger.update(task.id, |now| {
        Ok(Vec::from_iter(is_news(now).then(|| Event::PullSeen(pull.clone()))))
    })?;
    land_if_merged(cx, task)
}

/// With newer commits on its branch, the task is not over.
pub(super) fn land_if_merged(cx: &Context, task: Task) -> Result<Task> {
    let view = view_of(cx, task)?;
    let (Some(PrSnapshot { status: PrStatus::Merged(commit), shipped, .. }), Some(pr_push)) =
        (&view.task.remote.pr, &view.task.remote.pr_push)
    else {
        return Ok(view.task);
    };
    let landing = Landing {
        head: shipped.clone(),
        into: pr_push.into.clone(),
        stage: MergeStage::Merged(commit.clone()),
    };
    let is_over =
        |now: &Task| view.head.as_ref() == Some(shipped) && now.is_at_rest() && !now.is_merged();
    cx.ledger.update(view.task.id, |now| {
        Ok(if is_over(now) { landing.into_events() } else { Vec::new() })
    })
}

fn poll_pr(env: &Environment, task: &Task, terms: &Ship) -> Result<Option<PrSnapshot>> {
    let (Some(old), Some(pr_push)) = (&task.remote.pr, &task.remote.pr_push) else {
        return Ok(None);
    };

    match fetch_snapshot(
        env,
        &GitHub::hasty(&pr_push.github_repo, env),
        task,
        pr_push,
        old.number,
        terms,
    ) {
        _ if old.shipped != pr_push.head => Ok(None),
        Err(error) if old.is_pending() && age_of(pr_push) > terms.ci_timeout => {
            Ok(Some(PrSnapshot { ci: Ci::Stalled(error.message), ..old.clone() }))
        }
        seen => seen.map(Some),
    }
}

pub(super) fn fetch_snapshot(
    env: &Environment,
    github: &GitHub,
    task: &Task,
    pr_push: &PrPush,
    number: Number,

    terms: &Ship,
) -> Result<PrSnapshot> {
    let (found, PrPush { head, github_repo, .. }) = (github.pull(number)?, pr_push);
    let repo = Repo::new(&task.spec.repo, env);
    let lacks_our_work =
        |merged: &CommitId| merged != head && repo.is_ancestor(merged, head).unwrap_or(false);
    let (status, ci) = match found.status(pr_push) {
        // GitHub shows a push some moments after it has it.
        PrStatus::Moved(_)
            if repo.remote_tip(&github_repo.remote, &task.spec.branch)?.as_ref() == Some(head) =>
        {
            (PrStatus::Open, Ci::Pending)
        }
        PrStatus::Merged(_) if lacks_our_work(found.head()) => (PrStatus::Closed, Ci::Pending),
        PrStatus::Open => {
            (PrStatus::Open, ci_within_deadline(github.ci(head)?, age_of(pr_push), terms))
        }
        status => (
            status,
            task.remote
                .pr
                .as_ref()
                .filter(|old| old.shipped == *head)
                .map_or(Ci::Pending, |old| old.ci.clone()),
        ),
    };
    Ok(PrSnapshot { number, url: found.html_url, shipped: head.clone(), status, ci })
}

fn ci_within_deadline(ci: Option<Ci>, waited: Duration, terms: &Ship) -> Ci {
    match ci {
        None if waited > FOR_CI_TO_BEGIN.min(terms.ci_timeout) => {
            Ci::Stalled("nothing has run on it".into())
        }
        Some(Ci::Pending) if waited > terms.ci_timeout => {
            Ci::Stalled("it has outlasted `ship.ci_timeout`".into())
        }
        ci => ci.unwrap_or(Ci::Pending),
    }
}

pub(super) fn age_of(pr_push: &PrPush) -> Duration {
    Timestamp::now().duration_since(pr_push.at).try_into().unwrap_or_default()
}
