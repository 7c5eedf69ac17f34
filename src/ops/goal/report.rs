//! An implementer's report: its own words, and apart from them what fleet saw.

use fleet_model::goal::{GoalEvent, GoalMessage, Seat, Sender};
use fleet_model::text::counted;
use fleet_model::{CheckResult, Cursor, Event, Repair, TurnEnding, WorkerEvent};

use crate::briefs::goal::{Observed, observed};
use crate::error::Result;
use crate::git::Repo;
use crate::ops::context::{Context, view_of};
use crate::ops::review::end_of_output;
use crate::ops::{lookup, worktree};

pub(super) fn implementer_report(
    cx: &Context,
    seat: &Seat,
    last_rest: Cursor,
    rest: Cursor,
    trouble: Option<&str>,
) -> Result<Vec<GoalEvent>> {
    let view = view_of(cx, lookup::find_task(cx, seat.task_name().as_str())?)?;
    let (task, repo) = (&view.task, Repo::new(&view.task.spec.repo, cx.env()));
    let (mut replies, mut repairs) = (Vec::new(), 0);
    for event in cx.ledger.between(task.id, last_rest, rest)? {
        match event {
            Event::Worker(_, WorkerEvent::TurnEnded { ending: TurnEnding::Replied(reply), .. }) => {
                replies.push(reply)
            }
            Event::SentBack { repair, .. } if repair != Repair::Reminder => repairs += 1,
            _ => {}
        }
    }
    let has_commits = view.head.as_ref() != Some(&task.spec.base);
    let merge = task.merged_commit().filter(|_| has_commits);
    let size = match merge
        .map(|commit| repo.resolve(&format!("{commit}^")))
        .transpose()?
        .flatten()
        .zip(merge)
    {
        Some((before, after)) => worktree::size_between(&repo, &before, after),
        None => worktree::size(cx.env(), &view),
    };
    let outcome = match (task.is_merged(), trouble) {
        (true, _) if has_commits => format!("It is {}.", task.summary()),
        (true, _) => "It made no commit, so there was nothing to merge.".into(),
        (false, Some(why)) => {
            format!("Nothing is merged, and its worktree keeps what it has ({why}).")
        }
        (false, None) => format!(
            "Nothing is merged, and its worktree keeps what it has ({}: {}).",
            task.state(),
            task.summary()
        ),
    };
    let seen = Observed {
        size: size.map_or_else(|error| format!("unknown, as {error}"), |size| size.to_string()),
        checks: view
            .evidence()
            .iter()
            .flat_map(|it| &it.checks)
            .map(CheckResult::describe)
            .collect(),
        output: view
            .evidence()
            .iter()
            .flat_map(|it| &it.checks)
            .filter(|it| !it.passed())
            .map(end_of_output)
            .collect::<Vec<_>>()
            .join("\n"),
        uncommitted: worktree::inspect_work(cx, task).ok().and_then(|found| found.why_dirty()),
        review: task
            .review_at(view.head.as_ref())
            .and_then(|it| it.end.as_ref())
            .map(|end| format!("{}: {}", end.judgement, end.summary)),
        repairs: (repairs > 0).then(|| counted(repairs, "time")),
        outcome,
    };
    let said = |text| {
        GoalEvent::Said(GoalMessage {
            from: Sender::Seat(seat.clone()),
            to: vec![Seat::advisor()],
            text,
            can_wait: false,
        })
    };
    replies.retain(|reply| !reply.trim().is_empty());
    Ok(replies
        .into_iter()
        .map(said)
        .chain([GoalEvent::to_advisor(observed(seat, seen), false)])
        .collect())
}
