//! Gathers the evidence for a claim, and binds it to one commit.

use super::{Fleet, View};
use crate::error::Result;
use crate::git::{Checkout, Inspection, Repo};
use crate::model::{CheckResult, CommitId, Event, Evidence, Push, Spec, State, Task};
use crate::text::some_of;

impl Fleet {
    pub fn verify(&self, task: &Task) -> Result<View> {
        // A task in a run is retired after its merge.
        let retires =
            self.config()?.retires_by_itself() && task.course.is_none() && task.goal.is_none();
        let view = self.examine(task, false)?;
        let passed = view.refusal.is_none() && view.why_unproven().is_none();
        if !passed || !retires || view.push_error().is_some() {
            return Ok(view);
        }
        let mut retired = self.retire(&view.task, false)?;
        if let Some(reason) = retired.refusal.take() {
            self.say(format!("{}: checked, but kept: {reason}", task.name()));
        }
        Ok(retired)
    }

    pub(super) fn examine(&self, task: &Task, second_chance: bool) -> Result<View> {
        let waiting = format!("{}: waiting for another verify", task.name());
        let _only_verifier = self.lock_or_say(&self.dir(task).verify_lock(), waiting)?;
        let task = self.ledger.task(task.id)?;
        let checkout = Checkout(&task.spec.worktree);
        match task.state() {
            State::Retired => return self.refuse(task, "it is retired"),
            _ if task.spec.headless.is_some() => return self.refuse(task, "it is a headless run"),
            _ if !task.spec.has_branch() => return self.refuse(task, "it has not started"),
            _ if !task.is_at_rest() => {
                let why =
                    format!("it is {}; `fleet wait` returns once it is at rest", task.state());
                return self.refuse(task, why);
            }
            _ if !checkout.0.exists() => return self.refuse(task, "its worktree is gone"),
            _ => {}
        }
        let before = checkout.inspect()?;
        let Some(head) = before.head.clone() else {
            return self.refuse(task, "its worktree is on no commit");
        };
        let mut evidence = Evidence {
            rejection: fault_in_work(&task.spec, &before, &head)?,
            head,
            checks: Vec::new(),
        };
        if evidence.rejection.is_none() {
            // An implementer that only answered a question is not to blame for checks that fail already.
            let is_untouched = task.is_implementer() && evidence.head == task.spec.base;
            let lines = if is_untouched { &[][..] } else { &task.spec.acceptance.checks };
            evidence.checks =
                self.run_checks(&task, checkout.0, lines, &evidence.head, second_chance)?;
            evidence.rejection = CheckResult::failures(&evidence.checks);
        }
        if let Some(reason) = self.what_moved(&task, &before)? {
            return self.refuse(
                self.ledger.task(task.id)?,
                format!("{reason} during the checks, so their result is discarded"),
            );
        }
        let to_push = task.spec.push_to.clone().filter(|_| evidence.rejection.is_none());
        let head = evidence.head.clone();
        let mut task = self.ledger.record(task.id, Event::Verified(evidence))?;
        if let Some(remote) = to_push {
            task = self.push(&task, &remote, head)?;
        }
        self.view(task)
    }

    /// Why the checks may have seen something other than the commit. New files are their own output.
    fn what_moved(&self, task: &Task, before: &Inspection) -> Result<Option<String>> {
        if !task.spec.worktree.exists() {
            return Ok(Some("the worktree was removed".into()));
        }
        let after = Checkout(&task.spec.worktree).inspect()?;
        let edited = after.changed.iter().chain(&after.hidden);
        let fresh =
            edited.filter(|path| !before.changed.contains(path) && !before.hidden.contains(path));
        let names: Vec<_> = fresh.map(|path| path.to_string_lossy()).collect();
        Ok(if after.head != before.head {
            Some("HEAD moved".into())
        } else if self.ledger.task(task.id)?.next_turn() != task.next_turn() {
            Some("the worker began another turn".into())
        } else {
            (!names.is_empty()).then(|| format!("{} changed", some_of(&names)))
        })
    }

    pub(super) fn push(&self, task: &Task, remote: &str, head: CommitId) -> Result<Task> {
        let spec = &task.spec;
        self.say(format!("{}: pushing {} to {remote}", spec.name, spec.branch));
        let pushed =
            Checkout(&spec.worktree).push(remote, &spec.branch, &head, task.pushed.as_ref());
        self.ledger.record(
            task.id,
            Event::Pushed(Push { head, error: pushed.err().map(|error| error.message) }),
        )
    }
}

/// What rejects a claim before any check is run.
fn fault_in_work(spec: &Spec, found: &Inspection, head: &CommitId) -> Result<Option<String>> {
    let repo = Repo::from(&spec.repo);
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
