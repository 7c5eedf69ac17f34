//! Sends a task back to a worker with what went wrong, or gives up when its repair budget is spent.
//!
//! The model's `Task::own_action` chooses the kind of [`Repair`]. This module gathers the facts for
//! the worker's message, and prepares the worktree.

use fleet_model::text::one_line;
use fleet_model::{
    Action, AfterMerge, Branch, CheckResult, Ci, CiFailure, CommitId, Event, FarAnswer, FarRequest,
    Landing, MergeStage, PrSnapshot, PrStatus, Repair, State, Task,
};
use fleet_process::Environment;

use super::remote::fetch_target_tip;
use crate::briefs::{self, RepairDetails};
use crate::error::Result;
use crate::git::{Checkout, Repo};
use crate::github::GitHub;
use crate::ledger::Ledger;
use crate::ops::context::{Context, View, is_driven, refuse, view_of};
use crate::ops::recovery::lock_task;
use crate::ops::worker::{EndWorker, Restart};
use crate::ops::{far, lookup, merge, review, worker, worktree};

/// Starts the repair that is due, and returns which kind it was. The kind is `None` if the task was
/// given up, or if the view has a refusal.
pub fn send_back(cx: &Context, task: &Task) -> Result<(View, Option<Repair>)> {
    let (task, lock) = lock_task(cx, task.id)?;
    if let Some(reason) = worker::why_unreachable(&task) {
        return Ok((refuse(cx, task, reason)?, None));
    }
    let mut view = view_of(cx, task)?;
    // A run leaves a failing target to the user, who may still have the worker deal with it.
    if let Some(Landing { stage: MergeStage::MergeFailed { failing_tip, .. }, .. }) =
        &mut view.task.merging.landing
    {
        *failing_tip = None;
    }
    let repair = match view.task.own_action(view.head.as_ref(), AfterMerge::Keep) {
        Action::Repair(repair) => repair,
        Action::GiveUp(failure) => {
            let task = cx.ledger.record(view.task.id, Event::GaveUp(failure))?;
            return Ok((view_of(cx, task)?, None));
        }
        _ => return Ok((refuse(cx, view.task, "no repair is due; see `fleet next`")?, None)),
    };
    // These repairs change the worktree, so the present worker has to end first.
    if matches!(repair, Repair::Conflict | Repair::Rebuild) {
        let (mut task, refusal) =
            worker::end_worker(cx, view.task.clone(), EndWorker::IfIdle, &lock)?;
        if let Some(reason) = refusal {
            return Ok((refuse(cx, task, reason)?, None));
        }
        // Keep the pull request snapshot for which the repair was chosen, even if there is a newer.
        task.remote.pr = view.task.remote.pr;
        view.task = task;
    }
    let complaint = match repair {
        Repair::Reminder => RepairDetails::default(),
        Repair::Findings | Repair::Conflict => complaint_for(cx, &view)?,
        Repair::Rebuild => clear_for_rebuild(cx, &view.task)?,
    };
    let (task, mut events) = match view.task.is_last_repair(repair) {
        true => worker::escalate(cx, view.task, &lock)?,
        false => (view.task, Vec::new()),
    };
    let details = RepairDetails { is_taking_over: !events.is_empty(), ..complaint };
    let text = briefs::repair(repair, task.messages.asked_from, details);
    events.push(worker::message_event(&cx.ledger, &task, text, Some(repair))?);
    let task = cx.ledger.update(task.id, |_| Ok(events))?;
    let (task, _) = worker::ensure_worker(cx, task, Restart::KeepConversation, &lock)?;
    Ok((view_of(cx, task)?, Some(repair)))
}

/// Renews the repair budget for `fleet repair --retry`. Returns whether a run is in progress that takes the task's next
/// step itself, even if that is not a repair.
pub fn allow_retry(ledger: &Ledger, task: &Task) -> Result<bool> {
    let has_run = task.run.settings.is_some() && is_driven(ledger, &task.spec.repo)?;
    ledger.update(task.id, |task| {
        let stage = task.merging.landing.as_ref().map(|landing| &landing.stage);
        Ok(match stage {
            Some(MergeStage::MergeObstructed(_)) if has_run => {
                vec![Event::MergeCalledOff, Event::Retried]
            }
            // Nothing would try the step again, so its failure has to stay in view.
            _ if task.step_failure().is_some() && !has_run => Vec::new(),
            _ => vec![Event::Retried],
        })
    })?;
    Ok(has_run)
}

/// Renews the repair budget, and resumes the task if its worker failed to start.
pub fn retry(cx: &Context, task: &Task) -> Result<()> {
    let task = cx.ledger.record(task.id, Event::Retried)?;
    if task.state() == State::Failed {
        worker::resume(cx, &task, Restart::KeepConversation)?;
    }
    Ok(())
}

/// Gathers what went wrong: a rejection, else a pull request that needs repair, else a failed
/// merge. For a pull request in conflict and for a failed merge, this also merges the target into
/// the task's branch, so that the worker can reproduce the problem.
fn complaint_for(cx: &Context, view: &View) -> Result<RepairDetails> {
    let failures = |checks: &[CheckResult]| {
        checks
            .iter()
            .filter(|check| !check.passed() && !check.is_hidden)
            .map(|check| (check.command.clone(), review::check_output_tail(check)))
            .collect()
    };
    if let Some(why) = view.rejection() {
        let review = view.task.review_at(view.head.as_ref()).and_then(|review| review.end.as_ref());
        // The reviewer's findings are the reason only if the checks have passed.
        let findings = match review {
            Some(end) if view.task.has_passed_at(view.head.as_ref()) => {
                lookup::helper_reply(&cx.ledger, end.event)?
            }
            _ => None,
        };
        let failures =
            view.evidence().map(|evidence| failures(&evidence.checks)).unwrap_or_default();
        return Ok(RepairDetails { why, findings, failures, ..RepairDetails::default() });
    }
    if let (Some(pull), Some(pr_push)) = (view.pr_to_repair(), &view.task.remote.pr_push) {
        let complaint = RepairDetails { why: pull.describe(), ..RepairDetails::default() };
        return Ok(match pull.status {
            PrStatus::Conflicted => RepairDetails {
                conflicts: merge_target_in(cx, view, &pr_push.into)?,
                into: Some(pr_push.into.clone()),
                ..complaint
            },
            _ => RepairDetails { ci: ci_logs(cx.env(), &view.task), ..complaint },
        });
    }
    let Some(landing) = view.failed_merge() else { return Ok(RepairDetails::default()) };
    Ok(RepairDetails {
        why: landing.describe(),
        failures: match &landing.stage {
            MergeStage::MergeFailed { checks, .. } => failures(checks),
            _ => Vec::new(),
        },
        conflicts: merge_target_in(cx, view, &landing.into)?,
        into: Some(landing.into.clone()),
        ..RepairDetails::default()
    })
}

/// Merges the target into the task's branch, since a worker may lack the permission to do that.
/// Returns the files in conflict, and leaves the merge open if there are any. A second call
/// continues the open merge.
pub fn merge_target_in(cx: &Context, view: &View, target: &Branch) -> Result<Vec<String>> {
    let task = &view.task;
    let message = format!("Merge {target} into {}", task.spec.branch);
    let commits = || {
        let tip = fetch_target_tip(cx, task, target)?;
        let stand_in = match &view.head {
            Some(head) => merge::stand_in_for_target(cx, task, head, target, &tip)?,
            None => tip.clone(),
        };
        Ok((tip, stand_in))
    };
    if !task.is_far() {
        return merge_into(cx, task, commits, &message);
    }
    let (tip, stand_in) = commits()?;
    match far::ask(cx, task, FarRequest::MergeIn { tip, stand_in, message })? {
        (_, FarAnswer::Conflicts(files)) => Ok(files),
        (_, answer) => Err(far::unexpected(task, answer)),
    }
}

/// Does the part of [`merge_target_in`] that needs the worktree. `commits` gives the target's tip and its stand-in.
pub fn merge_into(
    cx: &Context,
    task: &Task,
    commits: impl FnOnce() -> Result<(CommitId, CommitId)>,
    message: &str,
) -> Result<Vec<String>> {
    let checkout = Checkout::new(&task.spec.worktree, cx.env());
    let conflicts = if checkout.has_open_merge()? {
        checkout.conflicts(&[])?
    } else {
        let (tip, stand_in) = commits()?;
        worktree::archive_ignored_in_the_way(cx, task, &tip)?;
        let conflicts = checkout.merge(&stand_in, false)?;
        // The stand-in only corrects the merge base. The commit gets the real tip as its parent.
        if stand_in != tip && checkout.has_open_merge()? {
            checkout.set_merge_head(&tip)?;
        }
        conflicts
    };
    if conflicts.is_empty() && checkout.has_open_merge()? {
        checkout.commit_merge(message)?;
    }
    Ok(conflicts)
}

/// Prepares for a worker to do the task again from nothing: saves the work under rescue refs, and
/// resets the branch and the worktree to the target's tip. It is safe to call again after a crash.
fn clear_for_rebuild(cx: &Context, task: &Task) -> Result<RepairDetails> {
    let into = match &task.remote.pr_push {
        Some(pr_push) => pr_push.into.clone(),
        None => {
            merge::target_of(cx, task, task.merging.landing.as_ref().map(|landing| &landing.into))?
        }
    };
    let tip = fetch_target_tip(cx, task, &into)?;
    let rescued =
        if task.is_far() { start_over_far(cx, task, tip)? } else { start_over(cx, task, &tip)? };
    let text = lookup::user_messages(&cx.ledger, task)?.join("\n\n");
    Ok(RepairDetails { text, rescued, into: Some(into), ..RepairDetails::default() })
}

/// Saves the task's work, and resets its branch and worktree to `tip`. Returns the ref that has the work.
pub fn start_over(cx: &Context, task: &Task, tip: &CommitId) -> Result<String> {
    let (spec, repo) = (&task.spec, Repo::new(&task.spec.repo, cx.env()));
    let checkout = Checkout::new(&spec.worktree, cx.env());
    let prefix = keep_branch(cx, task)?;
    let rescued = repo.rescue_files(&checkout, &checkout.inspect()?, &prefix)?;
    worktree::archive_mutations(cx.env(), &cx.ledger, task)?;
    worktree::archive_ignored_in_the_way(cx, task, tip)?;
    cx.ledger.record(task.id, Event::Clearing(tip.clone()))?;
    checkout.start_over(&spec.branch, tip).map(|()| rescued)
}

/// As [`start_over`], but returns the commit, which unlike a ref has the same name on both machines.
fn start_over_far(cx: &Context, task: &Task, tip: CommitId) -> Result<String> {
    let prefix = keep_branch(cx, task)?;
    cx.ledger.record(task.id, Event::Clearing(tip.clone()))?;
    let (_, answer) = far::ask(cx, task, FarRequest::StartOver(tip))?;
    if let FarAnswer::Saved(commits) = &answer
        && let [work] = &commits[..]
    {
        Repo::new(&task.spec.repo, cx.env()).keep(&format!("{prefix}/work"), work)?;
        return Ok(work.to_string());
    }
    Err(far::unexpected(task, answer))
}

/// Saves the tip of the task's branch, and returns the prefix for further rescue refs.
fn keep_branch(cx: &Context, task: &Task) -> Result<String> {
    let repo = Repo::new(&task.spec.repo, cx.env());
    // The cursor keeps a second call within the same second from replacing the first call's refs.
    let prefix = format!("{}-{}", worktree::rescue_prefix(task), cx.ledger.cursor()?);
    if let Some(old_tip) = repo.resolve(&task.spec.branch.reference())? {
        repo.keep(&format!("{prefix}/branch"), &old_tip)?;
    }
    Ok(prefix)
}

/// Returns the name of each failed CI job, with the end of its log. A job outside GitHub Actions
/// has no log there, so its own report is used.
fn ci_logs(env: &Environment, task: &Task) -> Vec<(String, String)> {
    let (Some(PrSnapshot { ci: Ci::Failed(failures), .. }), Some(pr_push)) =
        (&task.remote.pr, &task.remote.pr_push)
    else {
        return Vec::new();
    };
    let name_and_log = |CiFailure { name, job, report }: &CiFailure| {
        let log = match job.map(|job| GitHub::reader(&pr_push.github_repo, env).log(job)) {
            Some(Ok(log)) => review::output_tail(&log),
            Some(Err(error)) => format!("{report}\nIts log could not be read: {error}"),
            None => report.clone(),
        };
        (one_line(name, 200), log)
    };
    failures.iter().map(name_and_log).collect()
}
