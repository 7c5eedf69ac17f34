//! Carries out the moves that the model chooses for a goal.
//!
//! Each move records its result in one transaction. A move that a crash cuts short is therefore
//! still due, and the next driver makes it again.

use fleet_model::goal::replies::ReplyContext;
use fleet_model::goal::{
    AdvisorState, GoalEnding, GoalEvent, GoalMessage, GoalOutcome, GoalTerms, Pause, PauseReason,
    Seat,
};
use fleet_model::text::counted;
use fleet_model::{
    CheckResult, CommitId, Cursor, Event, Evidence, FarRequest, GoalMove, MergeStage, Phase, Task,
    TaskRequest, WorkerEvent,
};
use jiff::Timestamp;

use super::report::implementer_report;
use super::seats::{seat_tasks, update_goal};
use crate::briefs;
use crate::briefs::goal::Preface;
use crate::error::{Code, Error, Result};
use crate::git::{Advance, Checkout, Repo};
use crate::ledger::{Ledger, TaskEntry};
use crate::ops::context::{Context, views_of};
use crate::ops::doubts::Examination;
use crate::ops::lookup::{self, goal_of};
use crate::ops::recovery::lock_task;
use crate::ops::review::{self, OnFailure};
use crate::ops::worker::Restart;
use crate::ops::{far, merge, worker, worktree};
use crate::system::lock::Lock;

/// Makes one move. Returns the reason if the move is refused, as when a seat cannot be reached.
///
/// If the goal's branch has lost work that was reported as merged, the goal ends instead.
pub fn make_move(cx: &Context, advisor: &Task, next: &GoalMove) -> Result<Option<String>> {
    let record = |events| update_goal(&cx.ledger, advisor, |_| Ok(events));
    let goal = goal_of(advisor);
    let branch = &goal.terms.branch;
    let repo = Repo::new(&advisor.spec.repo, cx.env());
    let tip = repo.resolve(&branch.reference())?;
    if let GoalMove::End(ending) = next {
        record(vec![GoalEvent::Ended(ending.clone())])?;
        return Ok(None);
    }
    let tip = match tip {
        Some(tip) if repo.is_ancestor(&goal.tip, &tip)? => tip,
        _ => {
            let why = format!("the branch {branch} no longer has {}, the work so far", goal.tip);
            record(vec![GoalEvent::Ended(GoalOutcome::InvariantViolated.because(why))])?;
            return Ok(None);
        }
    };
    // A pause shows the operator this account of the branch.
    let evidence = || -> Result<Vec<String>> {
        let size = worktree::size_between(&repo, &goal.terms.base, &tip)?;
        Ok(vec![format!("{branch} is at {}, {size}", tip.short())])
    };
    match next {
        // Act on the advisor's reply, unless the goal has moved past that reply meanwhile.
        &GoalMove::HandleReply { reply, is_outstanding } => {
            let Event::Worker(_, WorkerEvent::TurnEnded { ending, .. }) = cx.ledger.event(reply)?
            else {
                return Err(wrong_event_error(reply));
            };
            let context = ReplyContext {
                is_outstanding,
                evidence: evidence()?,
                now: Timestamp::now(),
                retry_message: &briefs::goal::retry_reason,
            };
            update_goal(&cx.ledger, advisor, |goal| {
                if goal.advisor != AdvisorState::Replied(reply) {
                    return Ok(Vec::new());
                }
                Ok(goal.events_for_reply(&ending, context))
            })?;
        }
        GoalMove::Report { seat, rest, trouble } => {
            let mut events = implementer_report(
                cx,
                &goal.task_name(seat),
                seat,
                goal.reported[seat],
                *rest,
                trouble.as_deref(),
            )?;
            events.push(GoalEvent::Reported { seat: seat.clone(), rest: *rest, tip });
            record(events)?;
        }
        GoalMove::Deliver { seat, messages, is_new_job } => {
            return deliver(cx, advisor, seat, messages, *is_new_job, &tip);
        }
        GoalMove::Pause(why) => {
            let detail = format!("the advisor has stopped: {why}");
            let pause =
                Pause::new(PauseReason::TurnIncomplete, &detail, evidence()?, Timestamp::now());
            record(vec![GoalEvent::Paused(pause)])?;
        }
        GoalMove::Conclude => conclude(cx, advisor, tip)?,
        GoalMove::End(_) => {}
    }
    Ok(None)
}

/// Reads the message that was recorded as the event `id`.
pub(super) fn goal_message(ledger: &Ledger, id: Cursor) -> Result<GoalMessage> {
    match ledger.event(id)? {
        Event::Goal(GoalEvent::Said(message)) => Ok(message),
        _ => Err(wrong_event_error(id)),
    }
}

/// Delivers the messages `ids` to a seat, and starts its worker if it has none. Returns the reason
/// if the seat cannot be reached.
///
/// `is_new_job` means that the seat is idle and all its work is reported. An implementer then gets
/// a fresh repair budget, and starts from the goal's `tip` if it can.
fn deliver(
    cx: &Context,
    advisor: &Task,
    seat: &Seat,
    ids: &[Cursor],
    is_new_job: bool,
    tip: &CommitId,
) -> Result<Option<String>> {
    let name = goal_of(advisor).task_name(seat);
    let (task, lock) = lock_task(cx, lookup::find_task(cx, name.as_str())?.id)?;
    let messages =
        ids.iter().map(|id| goal_message(&cx.ledger, *id)).collect::<Result<Vec<_>>>()?;
    // One transaction records both the seat's events and the delivery, so no message is sent twice.
    let record = |events| {
        let delivered =
            Event::Goal(GoalEvent::Delivered { seat: seat.clone(), messages: ids.into() });
        cx.ledger.register(vec![
            (TaskEntry::Known(task.id), events),
            (TaskEntry::Known(advisor.id), vec![delivered]),
        ])
    };
    // A seat that has not started gets the messages as its brief. The driver then starts it.
    if task.phase == Phase::Planned {
        let request = TaskRequest {
            text: briefs::goal::mail(seat, &messages, Preface::Introduction).into(),
            ..lookup::request_of(&cx.ledger, &task)?
        };
        let spec = Box::new(task.spec.clone());
        record(vec![Event::Planned { spec, request: Box::new(request) }])?;
        return Ok(None);
    }
    if let Some(reason) = worker::why_unreachable(&task) {
        return Ok(Some(format!("{seat} cannot be reached: {reason}")));
    }
    let mut events = Vec::new();
    let text = if seat.is_advisor() {
        reset_advisor(cx, &task, tip)?;
        briefs::goal::mail(seat, &messages, Preface::Nothing) + "\n"
    } else {
        let is_rebased =
            is_new_job && task.is_at_rest() && fast_forward_implementer(cx, &task, tip, &lock)?;
        if is_new_job {
            events.push(Event::Retried);
        }
        if is_rebased {
            events.push(Event::Rebased(tip.clone()));
        }
        briefs::goal::instruction(
            seat,
            &messages,
            if is_rebased { Preface::Rebased } else { Preface::Nothing },
        )
    };
    events.push(worker::message_event(&cx.ledger, &task, text, None)?);
    record(events)?;
    worker::ensure_worker(cx, cx.ledger.task(task.id)?, Restart::KeepConversation, &lock)
        .map(|_| None)
}

/// Moves an implementer's branch and worktree to the goal's `tip`, and returns whether they are
/// there now. An implementer with uncommitted files or unmerged commits stays where it is.
pub fn fast_forward_implementer(
    cx: &Context,
    task: &Task,
    tip: &CommitId,
    lock: &Lock,
) -> Result<bool> {
    if task.is_far() {
        let request = FarRequest::FastForward(tip.clone());
        return Ok(task.is_reachable() && far::ask_or_refusal(cx, task, request)?.1.is_none());
    }
    let found = worktree::inspect_work(cx, task)?;
    let Some(head) = &found.head else { return Ok(false) };
    if found.why_not_clean(&task.spec.branch).is_some()
        || !Repo::new(&task.spec.repo, cx.env()).is_ancestor(head, tip)?
    {
        return Ok(false);
    }
    let advance = Advance { branch: task.spec.branch.clone(), from: head.clone(), to: tip.clone() };
    if head != tip && !matches!(merge::advance(cx, advance, lock)?, Some(MergeStage::Merged(_))) {
        return Ok(false);
    }
    worktree::remember_git_settings(cx, task).map(|()| true)
}

/// Puts the advisor's worktree at the goal's `tip`, so that the advisor sees the work so far.
/// An advisor should change nothing. Any changes are saved under rescue refs, and never merged.
fn reset_advisor(cx: &Context, advisor: &Task, tip: &CommitId) -> Result<()> {
    let spec = &advisor.spec;
    let repo = Repo::new(&spec.repo, cx.env());
    let checkout = Checkout::new(&spec.worktree, cx.env());
    let found = worktree::inspect_work(cx, advisor)?;
    let has_own_commits = match &found.head {
        Some(head) => !repo.is_ancestor(head, tip)?,
        None => false,
    };
    if has_own_commits || found.why_not_clean(&spec.branch).is_some() {
        let prefix = format!("{}-{}", worktree::rescue_prefix(advisor), cx.ledger.cursor()?);
        let saved = repo.rescue_files(&checkout, &found, &prefix)?;
        cx.caller
            .warn(format!("the advisor's folder had changes, which are set aside under {saved}"));
    }
    checkout.start_over(&spec.branch, tip)
}

/// Runs the checks on the goal's branch, in the advisor's worktree, and ends the goal according to
/// their result. The goal goes on if the branch moved, or the operator spoke, while they ran.
fn conclude(cx: &Context, advisor: &Task, tip: CommitId) -> Result<()> {
    let _verify_lock = Lock::acquire(&cx.ledger.task_dir(advisor).verify_lock())?;
    let repo = Repo::new(&advisor.spec.repo, cx.env());
    let terms = &goal_of(advisor).terms;
    reset_advisor(cx, advisor, &tip)?;
    // The work may have changed the project's dependencies, so the set-up has to run again.
    let mut needing_setup = advisor.clone();
    needing_setup.session.is_set_up = false;
    let found = worktree::inspect_work(cx, advisor)?;
    let checks = review::check_worktree(cx, &needing_setup, &tip, &found, OnFailure::RunAgain)?;
    let rejection = CheckResult::failures(&checks);

    let mut ending = ending_for(&repo, terms, &tip, &checks)?;
    let implementers = seat_tasks(cx, advisor)?.into_iter().skip(1).map(|(_, task)| task);
    for view in views_of(cx, implementers.collect())? {
        if let Some(head) = &view.head
            && !repo.is_ancestor(head, &tip)?
        {
            ending.detail += &format!("; {} has commits that are not merged", view.task.name());
        }
    }

    let is_tip_unchanged = repo.resolve(&terms.branch.reference())?.as_ref() == Some(&tip);
    let mut evidence = Evidence { checks, ..Evidence::new(tip, rejection) };
    // Under strict terms, each doubt was answered before its work reached the goal's branch.
    if evidence.rejection.is_none() && !advisor.spec.acceptance.is_strict {
        evidence.doubts = Examination::new(cx, advisor, &repo, &evidence.head)?.doubts()?;
    }
    cx.ledger.record(advisor.id, Event::Verified(evidence))?;
    update_goal(&cx.ledger, advisor, |goal| {
        let is_over = is_tip_unchanged
            && goal.advisor == AdvisorState::Finished
            && !goal.pending.iter().any(|pending| pending.wakes);
        Ok(if is_over { vec![GoalEvent::Ended(ending)] } else { Vec::new() })
    })?;
    Ok(())
}

/// Returns how the goal ends, given the results of the checks on `tip`.
fn ending_for(
    repo: &Repo,
    terms: &GoalTerms,
    tip: &CommitId,
    checks: &[CheckResult],
) -> Result<GoalEnding> {
    let branch = &terms.branch;
    let place = format!("{branch} at {}", tip.short());
    if let Some(why) = CheckResult::failures(checks) {
        return Ok(GoalOutcome::IntegrationFailed.because(format!("on {place}, {why}")));
    }
    let detail = if worktree::size_between(repo, &terms.base, tip)?.files == 0 {
        format!("nothing was changed, so {branch} has no work to land")
    } else if checks.is_empty() {
        format!("the work is on {place}, with no checks to run")
    } else {
        format!("the work is on {place}, and has passed {}", counted(checks.len(), "check"))
    };
    Ok(GoalOutcome::Done.because(detail))
}

fn wrong_event_error(cursor: Cursor) -> Error {
    Error::new(
        Code::Ledger,
        format!("the event {cursor} is not the message that the goal's record names"),
    )
}
