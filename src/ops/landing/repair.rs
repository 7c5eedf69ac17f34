//! Sends a task back, within its budget.

use fleet_model::{Action, Branch, CheckResult, Event, MergeStage, PrStatus, Repair, State, Task};

use super::remote::fresh_tip;
use super::ship::ci_logs;
use crate::briefs::{self, Complaint};
use crate::error::Result;
use crate::git::{Checkout, Repo};
use crate::ledger::Ledger;
use crate::ops::context::{Context, View, refuse, view_of};
use crate::ops::recovery::lock_task;
use crate::ops::{lookup, merge, review, worker, worktree};

/// Takes the step that the task is due, and returns which that was.
pub fn send_back(cx: &Context, task: &Task) -> Result<(View, Option<Repair>)> {
    let (task, lock) = lock_task(cx, task.id)?;
    if let Some(reason) = worker::why_unreachable(&task) {
        return Ok((refuse(cx, task, reason)?, None));
    }
    let mut view = view_of(cx, task)?;
    let repair = match view.task.own_action(view.head.as_ref(), false) {
        Action::Repair(repair) => repair,
        Action::GiveUp(failure) => {
            return Ok((
                view_of(cx, cx.ledger.record(view.task.id, Event::GaveUp(failure))?)?,
                None,
            ));
        }
        _ => return Ok((refuse(cx, view.task, "no repair is due; see `fleet next`")?, None)),
    };
    if matches!(repair, Repair::Conflict | Repair::Rebuild) {
        match worker::end_worker(cx, view.task.clone(), false, &lock)? {
            (task, Some(reason)) => return Ok((refuse(cx, task, reason)?, None)),
            // The repair was chosen for the pull request as it was then.
            (mut task, None) => {
                task.remote.pr = view.task.remote.pr;
                view.task = task;
            }
        }
    }
    let complaint = match repair {
        Repair::Reminder => Complaint::default(),
        Repair::Findings | Repair::Conflict => complaint_for(cx, &view)?,
        Repair::Rebuild => clear_for_rebuild(cx, &view.task)?,
    };
    let message = view.task.messages.next;
    worker::write_message(
        &cx.ledger,
        &view.task,
        message,
        &briefs::repair(repair, view.task.messages.asked_from, complaint),
    )?;
    let task = cx.ledger.record(view.task.id, Event::SentBack { repair, message })?;
    Ok((view_of(cx, worker::ensure_worker(cx, task, false, &lock)?.0)?, Some(repair)))
}

pub fn renew_budget(ledger: &Ledger, task: &Task) -> Result<Task> {
    ledger.record(task.id, Event::Retried)
}

/// Also starts a worker again that could not be started.
pub fn retry(cx: &Context, task: &Task) -> Result<()> {
    let task = renew_budget(&cx.ledger, task)?;
    if task.state() == State::Failed {
        worker::resume(cx, &task, false)?;
    }
    Ok(())
}

fn complaint_for(cx: &Context, view: &View) -> Result<Complaint> {
    let failures = |checks: &[CheckResult]| {
        checks
            .iter()
            .filter(|it| !it.passed())
            .map(|it| (it.command.clone(), review::end_of_output(it)))
            .collect()
    };
    if let Some(why) = view.rejection() {
        let review = view.task.review_at(view.head.as_ref()).and_then(|review| review.end.as_ref());
        let by_reviewer = review.filter(|_| view.task.has_passed_at(view.head.as_ref()));
        let findings = by_reviewer
            .map(|end| lookup::helper_reply(&cx.ledger, end.event))
            .transpose()?
            .flatten();
        let failures =
            view.evidence().map(|evidence| failures(&evidence.checks)).unwrap_or_default();
        return Ok(Complaint { why, findings, failures, ..Complaint::default() });
    }
    if let (Some(pull), Some(pr_push)) = (view.pr_to_repair(), &view.task.remote.pr_push) {
        let complaint = Complaint { why: pull.describe(), ..Complaint::default() };
        return Ok(match pull.status {
            PrStatus::Conflicted => Complaint {
                conflicts: merge_target_in(cx, view, &pr_push.into)?,
                into: Some(pr_push.into.clone()),
                ..complaint
            },
            _ => Complaint { ci: ci_logs(cx.env(), &view.task), ..complaint },
        });
    }
    let Some(landing) = view.failed_merge() else { return Ok(Complaint::default()) };
    Ok(Complaint {
        why: landing.describe(),
        failures: match &landing.stage {
            MergeStage::MergeFailed { checks, .. } => failures(checks),
            _ => Vec::new(),
        },
        conflicts: merge_target_in(cx, view, &landing.into)?,
        into: Some(landing.into.clone()),
        ..Complaint::default()
    })
}

/// Merges the target into the task's branch, which a worker may lack the permission to do.
/// Returns the files in conflict. Safe to repeat.
pub fn merge_target_in(cx: &Context, view: &View, target: &Branch) -> Result<Vec<String>> {
    let checkout = Checkout::new(&view.task.spec.worktree, cx.env());
    let conflicts = match checkout.has_open_merge()? {
        true => checkout.conflicts(&[])?,
        false => {
            let tip = fresh_tip(cx, &view.task, target)?;
            let find = |head| merge::stand_in_for_target(cx, &view.task, head, target, &tip);
            let stand_in = view.head.as_ref().map_or(Ok(tip.clone()), find)?;
            let conflicts = checkout.merge(&stand_in, false)?;
            if stand_in != tip && checkout.has_open_merge()? {
                checkout.set_merge_head(&tip)?;
            }
            conflicts
        }
    };
    if conflicts.is_empty() && checkout.has_open_merge()? {
        checkout.commit_merge(&format!("Merge {target} into {}", view.task.spec.branch), None)?;
    }
    Ok(conflicts)
}

/// Saves the worktree under refs, and puts it on the target's tip. Safe to repeat.
fn clear_for_rebuild(cx: &Context, task: &Task) -> Result<Complaint> {
    let (spec, repo) = (&task.spec, Repo::new(&task.spec.repo, cx.env()));
    let into = match &task.remote.pr_push {
        Some(pr_push) => pr_push.into.clone(),
        None => {
            merge::target_of(cx, task, task.merging.landing.as_ref().map(|landing| &landing.into))?
        }
    };
    let (checkout, prefix, tip) = (
        Checkout::new(&spec.worktree, cx.env()),
        worktree::rescue_prefix(task),
        fresh_tip(cx, task, &into)?,
    );
    // A repeat within the same second must not replace what the first try saved.
    let prefix = format!("{prefix}-{}", cx.ledger.cursor()?);
    let rescued = repo.rescue_files(&checkout, &checkout.inspect()?, &prefix)?;
    if let Some(old_tip) = repo.resolve(&spec.branch.reference())? {
        repo.keep(&format!("{prefix}/branch"), &old_tip)?;
    }
    cx.ledger.record(task.id, Event::Clearing(tip.clone()))?;
    checkout.start_over(&spec.branch, &tip)?;
    let text = lookup::all_asked(&cx.ledger, task)?.join("\n\n");
    Ok(Complaint { text, rescued, into: Some(into), ..Complaint::default() })
}
