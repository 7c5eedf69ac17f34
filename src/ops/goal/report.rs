//! Reports an implementer's work to the advisor.
//!
//! The implementer's replies and fleet's own observations go in separate messages, so that the
//! advisor can tell a claim from a fact.

use fleet_model::goal::{GoalEvent, GoalMessage, Seat, Sender};
use fleet_model::text::counted;
use fleet_model::{CheckResult, Cursor, Event, Repair, TaskName, TurnEnding, WorkerEvent};

use crate::briefs::goal::{Observed, observed};
use crate::error::Result;
use crate::git::Repo;
use crate::ops::context::{Context, View, view_of};
use crate::ops::review::check_output_tail;
use crate::ops::{lookup, worktree};

/// Returns the messages for the advisor about what `seat` did between the events `last_reported`
/// and `idle_at`. `trouble` is the reason why the driver cannot take the work any further.
pub(super) fn implementer_report(
    cx: &Context,
    name: &TaskName,
    seat: &Seat,
    last_reported: Cursor,
    idle_at: Cursor,
    trouble: Option<&str>,
) -> Result<Vec<GoalEvent>> {
    let view = view_of(cx, lookup::find_task(cx, name.as_str())?)?;
    let mut events = Vec::new();
    let mut repairs = 0;
    for event in cx.ledger.between(view.task.id, last_reported, idle_at)? {
        match event {
            Event::Worker(_, WorkerEvent::TurnEnded { ending: TurnEnding::Replied(text), .. })
                if !text.trim().is_empty() =>
            {
                let from = Sender::Seat(seat.clone());
                let to = vec![Seat::advisor()];
                events.push(GoalEvent::Said(GoalMessage { from, to, text, can_wait: false }));
            }
            Event::SentBack { repair, .. } if repair != Repair::Reminder => repairs += 1,
            _ => {}
        }
    }
    let facts = observe(cx, &view, repairs, trouble)?;
    events.push(GoalEvent::to_advisor(observed(seat, facts)));
    Ok(events)
}

/// Gathers what fleet itself knows of the work, from git and the ledger.
fn observe(cx: &Context, view: &View, repairs: usize, trouble: Option<&str>) -> Result<Observed> {
    let task = &view.task;
    let repo = Repo::new(&task.spec.repo, cx.env());
    // Merged work is measured by its merge commit, and other work by the task's own diff.
    let size = if has_commits(view)
        && let Some(merge) = task.merged_commit()
        && let Some(before) = repo.resolve(&format!("{merge}^"))?
    {
        worktree::size_between(&repo, &before, merge)
    } else {
        worktree::size(cx.env(), view)
    };
    let checks: &[CheckResult] = view.evidence().map_or(&[], |evidence| &evidence.checks);
    let failed_output: Vec<_> =
        checks.iter().filter(|check| !check.passed()).map(check_output_tail).collect();
    let review = task.review_at(view.head.as_ref()).and_then(|review| review.end.as_ref());
    Ok(Observed {
        size: size.map_or_else(|error| format!("unknown, as {error}"), |size| size.to_string()),
        checks: checks.iter().map(CheckResult::describe).collect(),
        doubts: task
            .open_doubts_at(view.head.as_ref())
            .iter()
            .map(|it| it.detail.clone())
            .collect(),
        output: failed_output.join("\n"),
        uncommitted: worktree::inspect_work(cx, task).ok().and_then(|work| work.why_dirty()),
        review: review.map(|end| format!("{}: {}", end.judgement, end.summary)),
        repairs: (repairs > 0).then(|| counted(repairs, "time")),
        outcome: describe_outcome(view, trouble),
    })
}

/// Says in one sentence whether the work reached the goal's branch.
fn describe_outcome(view: &View, trouble: Option<&str>) -> String {
    let task = &view.task;
    if !task.is_merged() {
        let state = || format!("{}: {}", task.state(), task.summary());
        let why = trouble.map_or_else(state, String::from);
        format!("Nothing is merged, and its worktree keeps what it has ({why}).")
    } else if has_commits(view) {
        format!("It is {}.", task.summary())
    } else {
        "It made no commit, so there was nothing to merge.".into()
    }
}

fn has_commits(view: &View) -> bool {
    view.head.as_ref() != Some(&view.task.spec.base)
}
