//! Carries out a goal's moves. Each ends in one transaction, so one that was cut short is simply made again.

use jiff::Timestamp;

use super::goal_of;
use crate::briefs;
use crate::error::{Code, Error, Result};
use crate::git::{Advance, Checkout, Repo};
use crate::ledger::TaskEntry;
use crate::ops::checks::OnFailure;
use crate::ops::retire::rescue_prefix;
use crate::ops::{Fleet, diff};
use crate::system::lock::Lock;
use fleet_model::GoalMove;
use fleet_model::goal::replies::ReplyContext;
use fleet_model::goal::{
    AdvisorState, GoalEnding, GoalEvent, GoalMessage, GoalOutcome, Pause, PauseReason, Seat,
};
use fleet_model::text::counted;
use fleet_model::{
    CheckResult, CommitId, Cursor, Event, Evidence, MergeStage, Phase, Task, TaskRequest,
    WorkerEvent,
};

impl Fleet {
    /// Returns a refusal, if there is one.
    pub(in crate::ops) fn make_move(
        &self,
        advisor: &Task,
        next: &GoalMove,
    ) -> Result<Option<String>> {
        let end =
            |ending: GoalEnding| self.update_goal(advisor, |_| Ok(vec![GoalEvent::Ended(ending)]));
        let (goal, repo) = (goal_of(advisor), Repo::from(&advisor.spec.repo));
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
            let size = diff::size_between(&repo, &goal.terms.base, &tip)?;
            Ok::<_, Error>(vec![format!("{} is at {}, {size}", goal.terms.branch, tip.short())])
        };
        match next {
            &GoalMove::Hear { reply, is_outstanding } => {
                let Event::Worker(_, WorkerEvent::TurnEnded { ending, .. }) =
                    self.ledger.event(reply)?
                else {
                    return Err(missing(reply));
                };
                let around = ReplyContext {
                    is_outstanding,
                    evidence: evidence()?,
                    now: Timestamp::now(),
                    words: &briefs::goal::retry_reason,
                };
                self.update_goal(advisor, |goal| {
                    Ok(if goal.advisor == AdvisorState::Replied(reply) {
                        goal.events_for_reply(&ending, around)
                    } else {
                        Vec::new()
                    })
                })?;
            }
            GoalMove::Report { seat, rest, trouble } => {
                let mut events =
                    self.implementer_report(seat, goal.reported[seat], *rest, trouble.as_deref())?;
                events.push(GoalEvent::Reported { seat: seat.clone(), rest: *rest, tip });
                self.update_goal(advisor, |_| Ok(events))?;
            }
            GoalMove::Deliver { seat, messages, is_new_job } => {
                return self.deliver(advisor, seat, messages, *is_new_job, &tip);
            }
            GoalMove::Pause(why) => {
                let pause = Pause::new(
                    PauseReason::TurnIncomplete,
                    &format!("the advisor has stopped: {why}"),
                    evidence()?,
                    Timestamp::now(),
                );
                self.update_goal(advisor, |_| Ok(vec![GoalEvent::Paused(pause)]))?;
            }
            GoalMove::Conclude => self.conclude(advisor, tip)?,
            GoalMove::End(_) => {}
        }
        Ok(None)
    }

    pub(super) fn goal_message(&self, id: Cursor) -> Result<GoalMessage> {
        match self.ledger.event(id)? {
            Event::Goal(GoalEvent::Said(message)) => Ok(message),
            _ => Err(missing(id)),
        }
    }

    fn deliver(
        &self,
        advisor: &Task,
        seat: &Seat,
        ids: &[Cursor],
        is_new_job: bool,
        tip: &CommitId,
    ) -> Result<Option<String>> {
        let (task, lock) = self.lock_task(self.find_task(seat.task_name().as_str())?.id)?;
        let messages = ids.iter().map(|id| self.goal_message(*id)).collect::<Result<Vec<_>>>()?;
        let record = |events| {
            let delivered =
                Event::Goal(GoalEvent::Delivered { seat: seat.clone(), messages: ids.into() });
            self.ledger.register(vec![
                (TaskEntry::Known(task.id), events),
                (TaskEntry::Known(advisor.id), vec![delivered]),
            ])
        };
        if task.phase == Phase::Planned {
            let order = TaskRequest {
                text: briefs::goal::mail(seat, &messages, true, false),
                ..self.request_of(&task)?
            };
            return record(vec![Event::Planned {
                spec: Box::new(task.spec.clone()),
                order: Box::new(order),
            }])
            .map(|_| None);
        } else if let Some(reason) = crate::ops::resume::why_unreachable(&task) {
            return Ok(Some(format!("{seat} cannot be reached: {reason}")));
        }
        let mut events = Vec::new();
        let text = if seat.is_advisor() {
            self.reset_advisor(&task, tip)?;

            briefs::goal::mail(seat, &messages, false, false) + "\n"
        } else {
            let is_rebased = is_new_job
                && task.is_at_rest()
                && self.fast_forward_implementer(&task, tip, &lock)?;
            events.extend(
                is_new_job
                    .then_some(Event::Retried)
                    .into_iter()
                    .chain(is_rebased.then(|| Event::Rebased(tip.clone()))),
            );
            briefs::goal::instruction(seat, &messages, is_rebased)
        };
        self.write_message(&task, task.messages.next, &text)?;
        events.push(Event::MessageQueued(task.messages.next));
        record(events)?;
        self.ensure_worker(self.ledger.task(task.id)?, false, &lock).map(|_| None)
    }

    /// Only an implementer with nothing of its own left over moves on to the branch's tip.
    fn fast_forward_implementer(&self, task: &Task, tip: &CommitId, lock: &Lock) -> Result<bool> {
        let found = self.inspect_work(task)?;
        let Some(head) =
            found.head.as_ref().filter(|_| found.why_not_clean(&task.spec.branch).is_none())
        else {
            return Ok(false);
        };
        let advance =
            Advance { branch: task.spec.branch.clone(), from: head.clone(), to: tip.clone() };
        Ok(Repo::from(&task.spec.repo).is_ancestor(head, tip)?
            && (head == tip || matches!(self.advance(advance, lock)?, Some(MergeStage::Merged(_)))))
    }

    /// Whatever it has changed after all is saved, and reaches no branch.
    fn reset_advisor(&self, advisor: &Task, tip: &CommitId) -> Result<()> {
        let (spec, repo, checkout) =
            (&advisor.spec, Repo::from(&advisor.spec.repo), Checkout(&advisor.spec.worktree));
        let found = self.inspect_work(advisor)?;
        let has_own_commits =
            !found.head.as_ref().map_or(Ok(true), |head| repo.is_ancestor(head, tip))?;
        if has_own_commits || found.why_not_clean(&spec.branch).is_some() {
            let saved = repo.rescue_files(
                &checkout,
                &found,
                &format!("{}-{}", rescue_prefix(advisor), self.ledger.cursor()?),
            )?;
            self.say(format!(
                "warning: the advisor's folder had changes, which are set aside under {saved}"
            ));
        }
        checkout.start_over(&spec.branch, tip)
    }

    fn conclude(&self, advisor: &Task, tip: CommitId) -> Result<()> {
        let _only_verifier = Lock::acquire(&self.task_dir(advisor).verify_lock())?;
        let (spec, branch) = (&advisor.spec, &goal_of(advisor).terms.branch);
        self.reset_advisor(advisor, &tip)?;
        // What the work depends on may have changed since the folder was set up.
        let mut to_set_up = advisor.clone();
        to_set_up.session.is_set_up = false;
        let checks = self.check_worktree(
            &to_set_up,
            &tip,
            &self.inspect_work(advisor)?,
            OnFailure::RunAgain,
        )?;
        let (rejection, place) =
            (CheckResult::failures(&checks), format!("{branch} at {}", tip.short()));
        let mut ending = match (&rejection, checks.len()) {
            (Some(why), _) => GoalOutcome::IntegrationFailed.because(format!("on {place}, {why}")),
            (None, _)
                if diff::size_between(
                    &Repo::from(&spec.repo),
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
            (None, count) => GoalOutcome::Done.because(format!(
                "the work is on {place}, and has passed {}",
                counted(count, "check")
            )),
        };
        for view in self
            .views(self.seat_tasks(advisor)?.into_iter().skip(1).map(|(_, task)| task).collect())?
        {
            if let Some(head) = &view.head
                && !Repo::from(&spec.repo).is_ancestor(head, &tip)?
            {
                ending.detail += &format!("; {} has commits that are not merged", view.task.name());
            }
        }
        let is_same = Repo::from(&spec.repo).resolve(&branch.reference())?.as_ref() == Some(&tip);
        self.ledger
            .record(advisor.id, Event::Verified(Evidence { head: tip, rejection, checks }))?;
        // The operator may have spoken while the checks ran.
        self.update_goal(advisor, |goal| {
            let is_over = is_same
                && goal.advisor == AdvisorState::Finished
                && !goal.mail.iter().any(|pending| pending.wakes);
            Ok(Vec::from_iter(is_over.then_some(GoalEvent::Ended(ending))))
        })
        .map(drop)
    }
}

fn missing(cursor: Cursor) -> Error {
    Error::new(
        Code::Ledger,
        format!("the event {cursor} is not the message that the goal's record names"),
    )
}
