//! Gathers the evidence for a claim, and binds it to one commit.

use fleet_model::text::{some_of, some_paths};
use fleet_model::{CheckResult, CommitId, Event, Evidence, MessageId, Push, Spec, State, Task};
use fleet_process::Environment;

use super::checks::{OnFailure, run_checks, set_up_again};
use crate::error::Result;
use crate::git::{Checkout, Inspection, Range, Repo};
use crate::ops::context::{Context, View, refuse, view_of};
use crate::ops::retire;
use crate::ops::worktree::{self, Baseline};

pub fn verify(cx: &Context, task: &Task) -> Result<View> {
    // A task in a run is retired after its merge.
    let retires =
        cx.config()?.retires_by_itself() && task.run.settings.is_none() && task.goal.is_none();
    let view = gather_evidence(cx, task, OnFailure::Report)?;
    let passed = view.refusal.is_none() && view.why_unproven().is_none();
    if !passed || !retires || view.push_error().is_some() {
        return Ok(view);
    }
    let mut retired = retire::retire(cx, &view.task, false)?;
    if let Some(reason) = retired.refusal.take() {
        cx.caller.say(format!("{}: checked, but kept: {reason}", task.name()));
    }
    Ok(retired)
}

pub fn gather_evidence(cx: &Context, task: &Task, on_failure: OnFailure) -> Result<View> {
    let waiting = format!("{}: waiting for another verify", task.name());
    let _only_verifier =
        cx.caller.lock_with_notice(&cx.ledger.task_dir(task).verify_lock(), waiting)?;
    let task = cx.ledger.task(task.id)?;
    let checkout = Checkout::new(&task.spec.worktree, cx.env());
    match task.state() {
        State::Retired => return refuse(cx, task, "it is retired"),
        _ if task.spec.headless.is_some() => return refuse(cx, task, "it is a headless run"),
        _ if !task.spec.has_branch() => return refuse(cx, task, "it has not started"),
        _ if !task.is_at_rest() => {
            let why = format!("it is {}; `fleet wait` returns once it is at rest", task.state());
            return refuse(cx, task, why);
        }
        _ if !checkout.path.exists() => return refuse(cx, task, "its worktree is gone"),
        _ => {}
    }
    worktree::put_back(&cx.ledger, &task)?;
    let before = inspect_without_messages(cx, &task)?;
    let Some(head) = before.head.clone() else {
        return refuse(cx, task, "its worktree is on no commit");
    };
    let mut evidence = Evidence {
        rejection: fault_in_work(cx.env(), &task.spec, &before, &head)?,
        head,
        checks: Vec::new(),
    };
    // An implementer that only answered a question is not to blame for checks that fail already.
    let is_untouched = task.is_implementer() && evidence.head == task.spec.base;
    if evidence.rejection.is_none() && !is_untouched {
        evidence.checks = check_worktree(cx, &task, &evidence.head, &before, on_failure)?;
        evidence.rejection = CheckResult::failures(&evidence.checks);
    }
    if let Some(reason) = what_moved(cx, &task, &before, &evidence)? {
        return refuse(
            cx,
            cx.ledger.task(task.id)?,
            format!("{reason} during the checks, so their result is discarded"),
        );
    }
    let to_push = task.spec.push_to.clone().filter(|_| evidence.rejection.is_none());
    let head = evidence.head.clone();
    let mut task = cx.ledger.record(task.id, Event::Verified(evidence))?;
    if let Some(remote) = to_push {
        task = push_branch(cx, &task, &remote, head)?;
    }
    view_of(cx, task)
}

/// A `.gitignore` with `!*.md` outranks fleet's own rule, and then `git add .` takes the brief too.
fn inspect_without_messages(cx: &Context, task: &Task) -> Result<Inspection> {
    let (spec, found) = (&task.spec, worktree::inspect_work(cx, task)?);
    let is_in_order = found.branch.as_ref() == Some(&spec.branch) && found.operation.is_none();
    let Some(head) = found.head.as_ref().filter(|_| is_in_order) else { return Ok(found) };
    let own = Range { excluded: &Repo::new(&spec.repo, cx.env()).fork_point(spec, head)?, head };
    match &Checkout::new(&spec.worktree, cx.env()).strip_from_commits(
        &spec.branch,
        own,
        MessageId::names_a_file,
    )?[..]
    {
        [] => Ok(found),
        stripped => {
            cx.caller.warn(format!(
                "{}: took {} out of its commits",
                task.name(),
                some_paths(stripped)
            ));
            worktree::inspect_work(cx, task)
        }
    }
}

/// Runs the task's checks in its own worktree, where its dependencies are installed. `found` is clean.
pub fn check_worktree(
    cx: &Context,
    task: &Task,
    head: &CommitId,
    found: &Inspection,
    on_failure: OnFailure,
) -> Result<Vec<CheckResult>> {
    let (worktree, checks) = (&task.spec.worktree, task.spec.checks());
    if checks.is_empty() {
        return Ok(Vec::new());
    }
    let run = || {
        worktree::show_only_commit(cx, task, head, found)?;
        if task.needs_setup() {
            if let Some(failure) = set_up_again(cx, task)? {
                return Ok(vec![failure]);
            }
            cx.ledger.record(task.id, Event::SetUpAgain)?;
        }
        let results = run_checks(cx, task, worktree, &checks, head, on_failure)?;
        // A report that a passing check has written is no reason to reject the next claim.
        let (mut baseline, has_passed) =
            (Baseline::read(&cx.ledger.task_dir(task)), results.iter().all(CheckResult::passed));
        let written =
            Checkout::new(worktree, cx.env()).uncommitted_files().unwrap_or_default().untracked;
        if !written.is_empty() && cx.ledger.task(task.id)?.next_turn() == task.next_turn() {
            let excused: Vec<_> =
                written.keys().filter(|path| has_passed || baseline.has(path)).collect();
            baseline.add(worktree, excused);
            baseline.write(&cx.ledger.task_dir(task))?;
        }
        Ok(results)
    };
    let results = run();
    worktree::put_back(&cx.ledger, task).and(results)
}

/// Why the checks may have seen something other than the commit. New files are their own output.
fn what_moved(
    cx: &Context,
    task: &Task,
    before: &Inspection,
    evidence: &Evidence,
) -> Result<Option<String>> {
    if !task.spec.worktree.exists() {
        return Ok(Some("the worktree was removed".into()));
    }
    let (after, now) = (worktree::inspect_work(cx, task)?, cx.ledger.task(task.id)?);
    let edited = after.changed.iter().chain(&after.hidden);
    // What a failing check rewrote is part of its finding.
    let is_finding =
        |path| evidence.checks.iter().any(|check| !check.passed() && check.rewrote.contains(path));
    let fresh: Vec<_> = edited
        .filter(|path| {
            !before.changed.contains(path) && !before.hidden.contains(path) && !is_finding(path)
        })
        .collect();
    let has_stopped_early = evidence.rejection.is_none()
        && evidence.checks.iter().any(|check| !check.rewrote.is_empty());
    Ok(if after.head != before.head {
        Some("HEAD moved".into())
    } else if now.next_turn() != task.next_turn() || now.messages.next != task.messages.next {
        Some("the worker was given more to do".into())
    } else if now.spec.terms() != task.spec.terms() {
        Some("its terms changed".into())
    } else if !fresh.is_empty() {
        Some(format!("{} changed", some_paths(&fresh)))
    } else {
        has_stopped_early.then(|| "a tracked file changed".into())
    })
}

pub fn push_branch(cx: &Context, task: &Task, remote: &str, head: CommitId) -> Result<Task> {
    let spec = &task.spec;
    cx.caller.say(format!("{}: pushing {} to {remote}", spec.name, spec.branch));
    let checkout = Checkout::new(&spec.worktree, cx.env());
    // The worker may have deleted the hooks that git does not track.
    let pushed = checkout.copy_hooks_from(cx.users_checkout()?).and_then(|()| {
        checkout.push(
            remote,
            &spec.branch,
            &head,
            task.remote.pushed.as_ref(),
            spec.acceptance.check_timeout,
        )
    });
    cx.ledger.record(
        task.id,
        Event::Pushed(Push { head, error: pushed.err().map(|error| error.message) }),
    )
}

/// What rejects a claim before any check is run.
fn fault_in_work(
    env: &Environment,
    spec: &Spec,
    found: &Inspection,
    head: &CommitId,
) -> Result<Option<String>> {
    let repo = Repo::new(&spec.repo, env);
    let unclean = found.why_not_clean(&spec.branch);
    if spec.acceptance.needs_commit && repo.is_ancestor(head, &spec.base)? {
        let no_commit = format!("there is no commit beyond the base, {}", spec.base.short());
        return Ok(Some([no_commit].into_iter().chain(unclean).collect::<Vec<_>>().join(", and ")));
    }
    if unclean.is_some() || spec.acceptance.scope.is_empty() {
        return Ok(unclean);
    }
    let outside =
        repo.changed_outside(&repo.fork_point(spec, head)?, head, &spec.acceptance.scope)?;
    Ok((!outside.is_empty())
        .then(|| format!("files outside its scope changed: {}", some_of(&outside))))
}
