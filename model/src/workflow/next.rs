//! One task's next action. `fleet next` prints it, and `fleet run` carries it out.

use super::GoalMove;
use crate::base::CommitId;
use crate::landing::{MergeStage, PrStatus};
use crate::review::{Role, Verdict};
use crate::task::{ConflictStage, Failure, Phase, Repair, State, Task};
use crate::worker::TurnOutcome;

const REPAIRS: u32 = 2;

const LAUNCHES: u32 = 3;

const UNCLEAR_REVIEWS: u32 = 2;

#[derive(Debug, Clone, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Action {
    Draft,
    Start,
    Verify,
    Review,
    Merge,
    Ship,
    AwaitCi,
    MergePull,
    /// Makes the writes that its ticket is owed.
    Post,
    Unpark,
    Direct(GoalMove),
    Repair(Repair),
    GiveUp(Failure),
    Resume,
    Settle,
    Retire,
    /// It moves on by itself.
    Wait,
    /// It waits for other tasks.
    Queue(String),
    Stranded(String),
    /// Only the person can move it on.
    Ask(String),
    Nothing,
}

impl Action {
    pub fn is_for_fleet(&self) -> bool {
        !matches!(
            self,
            Self::Wait
                | Self::AwaitCi
                | Self::Queue(_)
                | Self::Stranded(_)
                | Self::Ask(_)
                | Self::Nothing
        )
    }

    /// Whether it sets an agent to work.
    pub fn needs_slot(&self) -> bool {
        matches!(
            self,
            Self::Draft
                | Self::Start
                | Self::Review
                | Self::Repair(_)
                | Self::Resume
                | Self::Unpark
        )
    }
}

impl Task {
    /// As if it were the only task. `schedule` has the last word.
    pub fn own_action(&self, head: Option<&CommitId>, retires: bool) -> Action {
        let has_worker = self.live_worker().is_some();
        match self.state() {
            State::Retired if self.needs_ticket_update() => Action::Post,
            State::Retired => Action::Nothing,
            // `Goal::next_move` has an advisor's.
            _ if self.goal.is_some() => Action::Nothing,
            _ if self.silence().is_some() => Action::Ask(self.summary()),
            _ if !self.is_at_rest() || self.is_merging() => Action::Wait,
            _ if self.spec.headless.is_some() => Action::Nothing,
            State::Waiting => Action::Ask(self.summary()),
            State::Merged | State::Failed if has_worker => Action::Settle,
            _ if self.needs_ticket_update() => Action::Post,
            State::Blocked if self.is_parked() && has_worker => Action::Settle,
            State::Planned | State::Blocked if let Some(why) = &self.ticket_sync.withheld => {
                Action::Queue(why.clone())
            }
            State::Blocked if self.is_parked() && self.ticket_sync.is_ready => Action::Unpark,
            State::Merged if retires => Action::Retire,
            State::Merged | State::Failed => Action::Nothing,
            State::Planned if self.wants_draft() => Action::Draft,
            State::Planned => Action::Start,
            _ if self.run.budget.conflict == ConflictStage::Clearing => {
                Action::Repair(Repair::Rebuild)
            }
            _ if self.is_finished() => self.towards_merge(head),
            _ => self.after_stop(),
        }
    }

    pub fn wants_review(&self) -> bool {
        self.run.settings.as_ref().is_none_or(|settings| settings.review)
    }

    pub(crate) fn may_be_launched_again(&self) -> bool {
        self.run.budget.launches < LAUNCHES
    }

    fn wants_draft(&self) -> bool {
        self.run.settings.as_ref().is_some_and(|settings| settings.plan_first)
            && self.helpers.draft.is_none()
    }

    /// By its worker's word, or because someone has verified it since the worker stopped.
    pub(crate) fn is_finished(&self) -> bool {
        let has_passed =
            self.verification.evidence.as_ref().is_some_and(|it| it.rejection.is_none());
        let stopped_at = self.answer().ok().and_then(|end| end.event);
        self.state() == State::Done
            || (has_passed && stopped_at.is_some() && self.verification.verified_at > stopped_at)
    }

    fn after_stop(&self) -> Action {
        let (state, summary) = (self.state(), self.summary());
        let is_undelivered = self.live_worker().is_none() && !self.messages.queue.is_empty();
        let answered = self.session.turn.as_ref().and_then(|turn| turn.answers);
        let lacks_envelope = self.answer().is_ok_and(|end| end.outcome == TurnOutcome::Stopped);
        match state {
            _ if self.phase == Phase::Planned => Action::Ask(summary),
            _ if self.is_interrupted() || is_undelivered => match self.may_be_launched_again() {
                true => Action::Resume,
                false => {
                    give_up(format!("{LAUNCHES} workers in a row ended early: {summary}"), false)
                }
            },
            State::Blocked if self.role() == Role::Repair => Action::Repair(Repair::Rebuild),
            // A turn that a person started or interrupted is theirs to follow up.
            State::Stopped
                if lacks_envelope && answered.is_some() && answered != self.run.budget.reminder =>
            {
                Action::Repair(Repair::Reminder)
            }
            _ => Action::Ask(format!("{state}: {summary}")),
        }
    }

    fn towards_merge(&self, head: Option<&CommitId>) -> Action {
        if self.has_unexamined_claim(head) {
            return Action::Verify;
        }
        let reviewed_at = self.review_at(head).and_then(|it| it.end.as_ref()).map(|end| end.event);
        // A builder that answers findings with no new commit gets a fresh reviewer too.
        let is_answered = self.has_passed_at(head)
            && reviewed_at.is_some()
            && self.verification.claimed_at > reviewed_at;
        let awaits_review = match self.rejection_at(head) {
            Some(why) if !is_answered => return self.after_rejection(why),
            Some(_) => true,
            None if self.is_implementer() && head == Some(&self.spec.base) => false,
            None => self.wants_review() && self.verdict_at(head) != Some(Verdict::Approved),
        };
        let landing = self.landing_at(head);
        // Whoever shipped it by hand went past the review, but a run does not merge it so.
        let is_past_review =
            self.pr_at(head).is_some_and(|pull| self.run.settings.is_none() || pull.needs_repair());
        if awaits_review && landing.is_none() && !is_past_review {
            return match self
                .why_helper_was_inconclusive()
                .filter(|_| self.run.budget.unclear_reviews >= UNCLEAR_REVIEWS)
            {
                Some(why) => {
                    Action::Ask(format!("{UNCLEAR_REVIEWS} reviewers gave no verdict: {why}"))
                }
                None => Action::Review,
            };
        }
        let landing = match landing {
            _ if self.lands_by_pr() => return self.next_pr_action(head),
            None => return Action::Merge,
            Some(landing) => landing,
        };
        match &landing.stage {
            MergeStage::Conflicted { .. } => self.after_conflict(landing.describe()),
            MergeStage::MergeFailed { .. } => self.after_rejection(landing.describe()),
            _ => Action::Ask(self.describe_landing(landing)),
        }
    }

    pub(crate) fn after_conflict(&self, why: String) -> Action {
        match self.run.budget.conflict {
            ConflictStage::None => Action::Repair(Repair::Conflict),
            ConflictStage::Rebuilt => give_up(format!("after a repair and a rebuild, {why}"), true),
            ConflictStage::InRepair | ConflictStage::Clearing => Action::Repair(Repair::Rebuild),
        }
    }

    pub(crate) fn after_rejection(&self, why: String) -> Action {
        if self.role() == Role::Repair {
            Action::Repair(Repair::Rebuild)
        } else if self.run.budget.rejections < REPAIRS {
            Action::Repair(Repair::Findings)
        } else {
            give_up(format!("its {REPAIRS} repairs are spent: {why}"), false)
        }
    }

    pub(crate) fn next_pr_action(&self, head: Option<&CommitId>) -> Action {
        match self.pr_at(head) {
            Some(pull) if pull.needs_person() => Action::Ask(pull.describe()),
            Some(pull) if pull.status == PrStatus::Conflicted => {
                self.after_conflict(pull.describe())
            }
            Some(pull) if pull.needs_repair() => self.after_rejection(pull.describe()),
            Some(pull) if pull.is_pending() => Action::AwaitCi,
            Some(pull) if pull.is_green() => Action::MergePull,
            _ => Action::Ship,
        }
    }
}

fn give_up(reason: String, is_conflict: bool) -> Action {
    Action::GiveUp(Failure { reason, is_conflict })
}
