//! Carries out a goal's moves. Each ends in one transaction, so one that was cut short is simply made again.

use fleet_model::goal::replies::ReplyContext;
use fleet_model::goal::{
    AdvisorState, GoalEnding, GoalEvent, GoalMessage, GoalOutcome, Pause, PauseReason, Seat,
};
use fleet_model::text::counted;
use fleet_model::{
    CheckResult, CommitId, Cursor, Event, Evidence, GoalMove, MergeStage, Phase, Task, TaskRequest,
    WorkerEvent,
};
use jiff::Timestamp;

use super::report::implementer_report;
use super::seats::{seat_tasks, update_goal};
use crate::briefs;
use crate::error::{Code, Error, Result};
use crate::git::{Advance, Checkout, Repo};
use crate::ledger::{Ledger, TaskEntry};
use crate::ops::context::{Context, views_of};
use crate::ops::lookup::{self, goal_of};
use crate::ops::recovery::lock_task;
use crate::ops::review::{self, OnFailure};
use crate::ops::worker::{self};
use crate::ops::{merge, worktree};
use crate::system::lock::Lock;

/// Returns a refusal, if there is one.
pub fn make_move(cx: &Context, advisor: &Task, next: &GoalMove) -> Result<Option<String>> {
    let end = |ending: GoalEnding| {
        update_goal(&cx.ledger, advisor, |_| Ok(vec![GoalEvent::Ended(ending)]))
    };
    let (goal, repo) = (goal_of(advisor), Repo::new(&advisor.spec.repo, cx.env()));
    let tip = match (next, repo.resolve(&goal.terms.branch.reference())?) {
        (GoalMove::End(ending), _) => return end(ending.clone()).map(|_| None),
        (_, Some(tip)) if repo.is_ancestor(&goal.tip, &tip)? => tip,
        _ => {
            let broken = format!(
                "the branch {} no longer has {}, the work so far",
                goal.terms.branch, goal.tip
            );
            return end(GoalOutcome::InvariantViolated.because(broken)).map(|_| None);
        }
    };
    let evidence = || {
        let size = worktree::size_between(&repo, &goal.terms.base, &tip)?;
        Ok::<_, Error>(vec![format!("{} is at {}, {size}", goal.terms.branch, tip.short())])
    };
    match next {
        &GoalMove::Hear { reply, is_outstanding } => {
            let Event::Worker(_, WorkerEvent::TurnEnded { ending, .. }) = cx.ledger.event(reply)?
            else {
                return Err(missing(reply));
            };
            let around = ReplyContext {
                is_outstanding,
                evidence: evidence()?,
                now: Timestamp::now(),
                words: &briefs::goal::retry_reason,
            };
            update_goal(&cx.ledger, advisor, |goal| {
                Ok(if goal.advisor == AdvisorState::Replied(reply) {
                    goal.events_for_reply(&ending, around)
                } else {
                    Vec::new()
                })
            })?;
        }
        GoalMove::Report { seat, rest, trouble } => {
            let mut events =
                implementer_report(cx, seat, goal.reported[seat], *rest, trouble.as_deref())?;
            events.push(GoalEvent::Reported { seat: seat.clone(), rest: *rest, tip });
            update_goal(&cx.ledger, advisor, |_| Ok(events))?;
        }
        GoalMove::Deliver { seat, messages, is_new_job } => {
            return deliver(cx, advisor, seat, messages, *is_new_job, &tip);
        }
        GoalMove::Pause(why) => {
            let pause = Pause::new(
                PauseReason::TurnIncomplete,
                &format!("the advisor has stopped: {why}"),
                evidence()?,
                Timestamp::now(),
            );
            update_goal(&cx.ledger, advisor, |_| Ok(vec![GoalEvent::Paused(pause)]))?;
        }
        GoalMove::Conclude => conclude(cx, advisor, tip)?,
        GoalMove::End(_) => {}
    }
    Ok(None)
}

pub(super) fn goal_message(ledger: &Ledger, id: Cursor) -> Result<GoalMessage> {
    match ledger.event(id)? {
        Event::Goal(GoalEvent::Said(message)) => Ok(message),
        _ => Err(missing(id)),
    }
}

fn deliver(
    cx: &Context,
    advisor: &Task,
    seat: &Seat,
    ids: &[Cursor],
    is_new_job: bool,
    tip: &CommitId,
) -> Result<Option<String>> {
    let (task, lock) = lock_task(cx, lookup::find_task(cx, seat.task_name().as_str())?.id)?;
    let messages =
        ids.iter().map(|id| goal_message(&cx.ledger, *id)).collect::<Result<Vec<_>>>()?;
    let record = |events| {
        let delivered =
            Event::Goal(GoalEvent::Delivered { seat: seat.clone(), messages: ids.into() });
        cx.ledger.register(vec![
            (TaskEntry::Known(task.id), events),
            (TaskEntry::Known(advisor.id), vec![delivered]),
        ])
    };
    if task.phase == Phase::Planned {
        let order = TaskRequest {
            text: briefs::goal::mail(seat, &messages, true, false),
            ..lookup::request_of(&cx.ledger, &task)?
        };
        return record(vec![Event::Planned {
            spec: Box::new(task.spec.clone()),
            order: Box::new(order),
        }])
        .map(|_| None);
    } else if let Some(reason) = worker::why_unreachable(&task) {
        return Ok(Some(format!("{seat} cannot be reached: {reason}")));
    }
    let mut events = Vec::new();
    let text = if seat.is_advisor() {
        reset_advisor(cx, &task, tip)?;

        briefs::goal::mail(seat, &messages, false, false) + "\n"
    } else {
        let is_rebased =
            is_new_job && task.is_at_rest() && fast_forward_implementer(cx, &task, tip, &lock)?;
        events.extend(
            is_new_job
                .then_some(Event::Retried)
                .into_iter()
                .chain(is_rebased.then(|| Event::Rebased(tip.clone()))),
        );
        briefs::goal::instruction(seat, &messages, is_rebased)
    };
    worker::write_message(&cx.ledger, &task, task.messages.next, &text)?;
    events.push(Event::MessageQueued(task.messages.next));
    record(events)?;
    worker::ensure_worker(cx, cx.ledger.task(task.id)?, false, &lock).map(|_| None)
}

/// Only an implementer with nothing of its own left over moves on to the branch's tip.
fn fast_forward_implementer(
    cx: &Context,
    task: &Task,
    tip: &CommitId,
    lock: &Lock,
) -> Result<bool> {
    let found = worktree::inspect_work(cx, task)?;
    let Some(head) =
        found.head.as_ref().filter(|_| found.why_not_clean(&task.spec.branch).is_none())
    else {
        return Ok(false);
    };
    let advance = Advance { branch: task.spec.branch.clone(), from: head.clone(), to: tip.clone() };
    Ok(Repo::new(&task.spec.repo, cx.env()).is_ancestor(head, tip)?
        && (head == tip
            || matches!(merge::advance(cx, advance, lock)?, Some(MergeStage::Merged(_)))))
}

/// Whatever it has changed after all is saved, and reaches no branch.
fn reset_advisor(cx: &Context, advisor: &Task, tip: &CommitId) -> Result<()> {
    let (spec, repo, checkout) = (
        &advisor.spec,
        Repo::new(&advisor.spec.repo, cx.env()),
        Checkout::new(&advisor.spec.worktree, cx.env()),
    );
    let found = worktree::inspect_work(cx, advisor)?;
    let has_own_commits =
        !found.head.as_ref().map_or(Ok(true), |head| repo.is_ancestor(head, tip))?;
    if has_own_commits || found.why_not_clean(&spec.branch).is_some() {
        let saved = repo.rescue_files(
            &checkout,
            &found,
            &format!("{}-{}", worktree::rescue_prefix(advisor), cx.ledger.cursor()?),
        )?;
        cx.caller
            .warn(format!("the advisor's folder had changes, which are set aside under {saved}"));
    }
    checkout.start_over(&spec.branch, tip)
}

fn conclude(cx: &Context, advisor: &Task, tip: CommitId) -> Result<()> {
    let _only_verifier = Lock::acquire(&cx.ledger.task_dir(advisor).verify_lock())?;
    let (spec, branch) = (&advisor.spec, &goal_of(advisor).terms.branch);
    reset_advisor(cx, advisor, &tip)?;
    // What the work depends on may have changed since the folder was set up.
    let mut to_set_up = advisor.clone();
    to_set_up.session.is_set_up = false;
    let checks = review::check_worktree(
        cx,
        &to_set_up,
        &tip,
        &worktree::inspect_work(cx, advisor)?,
        OnFailure::RunAgain,
    )?;
    let (rejection, place) =
        (CheckResult::failures(&checks), format!("{branch} at {}", tip.short()));
    let mut ending = match (&rejection, checks.len()) {
        (Some(why), _) => GoalOutcome::IntegrationFailed.because(format!("on {place}, {why}")),
        (None, _)
            if worktree::size_between(
                &Repo::new(&spec.repo, cx.env()),
                &goal_of(advisor).terms.base,
                &tip,
            )?
            .files
                == 0 =>
        {
            GoalOutcome::Done
                .because(format!("nothing was changed, so {branch} has no work to land"))
        }
        (None, 0) => {
            GoalOutcome::Done.because(format!("the work is on {place}, with no checks to run"))
        }
        (None, count) => GoalOutcome::Done
            .because(format!("the work is on {place}, and has passed {}", counted(count, "check"))),
    };
    for view in
        views_of(cx, seat_tasks(cx, advisor)?.into_iter().skip(1).map(|(_, task)| task).collect())?
    {
        if let Some(head) = &view.head
            && !Repo::new(&spec.repo, cx.env()).is_ancestor(head, &tip)?
        {
            ending.detail += &format!("; {} has commits that are not merged", view.task.name());
        }
    }
    let is_same =
        Repo::new(&spec.repo, cx.env()).resolve(&branch.reference())?.as_ref() == Some(&tip);
    cx.ledger.record(advisor.id, Event::Verified(Evidence { head: tip, rejection, checks }))?;
    // The operator may have spoken while the checks ran.
    update_goal(&cx.ledger, advisor, |goal| {
        let is_over = is_same
            && goal.advisor == AdvisorState::Finished
            && !goal.mail.iter().any(|pending| pending.wakes);
        Ok(Vec::from_iter(is_over.then_some(GoalEvent::Ended(ending))))
    })
    .map(drop)
}

fn missing(cursor: Cursor) -> Error {
    Error::new(
        Code::Ledger,
        format!("the event {cursor} is not the message that the goal's record names"),
    )
}
