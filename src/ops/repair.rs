//! Sends a task back, within its budget.

use super::checks::end_of_output;
use super::resume::why_unreachable;
use super::retire::rescue_prefix;
use super::{Fleet, View};
use crate::briefs::{self, Complaint};
use crate::error::Result;
use crate::git::{Checkout, Repo};
use fleet_model::{Action, Branch, CheckResult, Event, MergeStage, PrStatus, Repair, State, Task};

impl Fleet {
    /// Takes the step that the task is due, and returns which that was.
    pub fn repair(&self, task: &Task) -> Result<(View, Option<Repair>)> {
        let (task, lock) = self.lock_task(task.id)?;
        if let Some(reason) = why_unreachable(&task) {
            return Ok((self.refuse(task, reason)?, None));
        }
        let mut view = self.view(task)?;
        let repair = match view.task.own_action(view.head.as_ref(), false) {
            Action::Repair(repair) => repair,
            Action::GiveUp(failure) => {
                return Ok((
                    self.view(self.ledger.record(view.task.id, Event::GaveUp(failure))?)?,
                    None,
                ));
            }
            _ => return Ok((self.refuse(view.task, "no repair is due; see `fleet next`")?, None)),
        };
        if matches!(repair, Repair::Conflict | Repair::Rebuild) {
            match self.end_worker(view.task.clone(), false, &lock)? {
                (task, Some(reason)) => return Ok((self.refuse(task, reason)?, None)),
                // The repair was chosen for the pull request as it was then.
                (mut task, None) => {
                    task.remote.pr = view.task.remote.pr;
                    view.task = task;
                }
            }
        }
        let complaint = match repair {
            Repair::Reminder => Complaint::default(),
            Repair::Findings | Repair::Conflict => self.complaint(&view)?,
            Repair::Rebuild => self.clear_for_rebuild(&view.task)?,
        };
        let message = view.task.messages.next;
        self.write_message(
            &view.task,
            message,
            &briefs::repair(repair, view.task.messages.asked_from, complaint),
        )?;
        let task = self.ledger.record(view.task.id, Event::SentBack { repair, message })?;
        Ok((self.view(self.ensure_worker(task, false, &lock)?.0)?, Some(repair)))
    }

    pub fn renew_budget(&self, task: &Task) -> Result<Task> {
        self.ledger.record(task.id, Event::Retried)
    }

    /// Also starts a worker again that could not be started.
    pub fn retry(&self, task: &Task) -> Result<()> {
        let task = self.renew_budget(task)?;
        if task.state() == State::Failed {
            self.resume(&task, false)?;
        }
        Ok(())
    }

    fn complaint(&self, view: &View) -> Result<Complaint> {
        let failures = |checks: &[CheckResult]| {
            checks
                .iter()
                .filter(|it| !it.passed())
                .map(|it| (it.command.clone(), end_of_output(it)))
                .collect()
        };
        if let Some(why) = view.rejection() {
            let review =
                view.task.review_at(view.head.as_ref()).and_then(|review| review.end.as_ref());
            let by_reviewer = review.filter(|_| view.task.has_passed_at(view.head.as_ref()));
            let findings =
                by_reviewer.map(|end| self.helper_reply(end.event)).transpose()?.flatten();
            let failures =
                view.evidence().map(|evidence| failures(&evidence.checks)).unwrap_or_default();
            return Ok(Complaint { why, findings, failures, ..Complaint::default() });
        }
        if let (Some(pull), Some(pr_push)) = (view.pr_to_repair(), &view.task.remote.pr_push) {
            let complaint = Complaint { why: pull.describe(), ..Complaint::default() };
            return Ok(match pull.status {
                PrStatus::Conflicted => Complaint {
                    conflicts: self.merge_target_in(view, &pr_push.into)?,
                    into: Some(pr_push.into.clone()),
                    ..complaint
                },
                _ => Complaint { ci: self.ci_logs(&view.task), ..complaint },
            });
        }
        let Some(landing) = view.failed_merge() else { return Ok(Complaint::default()) };
        Ok(Complaint {
            why: landing.describe(),
            failures: match &landing.stage {
                MergeStage::MergeFailed { checks, .. } => failures(checks),
                _ => Vec::new(),
            },
            conflicts: self.merge_target_in(view, &landing.into)?,
            into: Some(landing.into.clone()),
            ..Complaint::default()
        })
    }

    /// Merges the target into the task's branch, which a worker may lack the permission to do.
    /// Returns the files in conflict. Safe to repeat.
    pub(super) fn merge_target_in(&self, view: &View, target: &Branch) -> Result<Vec<String>> {
        let checkout = Checkout(&view.task.spec.worktree);
        let conflicts = match checkout.has_open_merge()? {
            true => checkout.conflicts(&[])?,
            false => {
                let tip = self.fresh_tip(&view.task, target)?;
                let find = |head| self.stand_in_for_target(&view.task, head, target, &tip);
                let stand_in = view.head.as_ref().map_or(Ok(tip.clone()), find)?;
                let conflicts = checkout.merge(&stand_in, false)?;
                if stand_in != tip && checkout.has_open_merge()? {
                    checkout.set_merge_head(&tip)?;
                }
                conflicts
            }
        };
        if conflicts.is_empty() && checkout.has_open_merge()? {
            checkout
                .commit_merge(&format!("Merge {target} into {}", view.task.spec.branch), None)?;
        }
        Ok(conflicts)
    }

    /// Saves the worktree under refs, and puts it on the target's tip. Safe to repeat.
    fn clear_for_rebuild(&self, task: &Task) -> Result<Complaint> {
        let (spec, repo) = (&task.spec, Repo::from(&task.spec.repo));
        let into = match &task.remote.pr_push {
            Some(pr_push) => pr_push.into.clone(),
            None => {
                self.target_of(task, task.merging.landing.as_ref().map(|landing| &landing.into))?
            }
        };
        let (checkout, prefix, tip) =
            (Checkout(&spec.worktree), rescue_prefix(task), self.fresh_tip(task, &into)?);
        // A repeat within the same second must not replace what the first try saved.
        let prefix = format!("{prefix}-{}", self.ledger.cursor()?);
        let rescued = repo.rescue_files(&checkout, &checkout.inspect()?, &prefix)?;
        if let Some(old_tip) = repo.resolve(&spec.branch.reference())? {
            repo.keep(&format!("{prefix}/branch"), &old_tip)?;
        }
        self.ledger.record(task.id, Event::Clearing(tip.clone()))?;
        checkout.start_over(&spec.branch, &tip)?;
        let text = self.all_asked(task)?.join("\n\n");
        Ok(Complaint { text, rescued, into: Some(into), ..Complaint::default() })
    }
}
