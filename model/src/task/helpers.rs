//! How a reviewer or planner affects the task that it serves.

use jiff::Timestamp;

use super::{ConflictStage, Event, Phase, State, Task};
use crate::base::TaskId;
use crate::base::envelope::{self, Envelope};
use crate::base::limits::{LESSONS, SUMMARY_CHARACTERS};
use crate::base::text::one_line;
use crate::review::{HelperJob, HelperResult, Judgement, Role};
use crate::worker::{TurnEnding, WorkerEvent};

impl Task {
    pub fn role(&self) -> Role {
        match &self.spec.helper {
            Some(helper) => helper.role,
            None if self.goal.is_some() => Role::Advise,
            None if self.run.budget.conflict == ConflictStage::InRepair => Role::Repair,
            None => Role::Build,
        }
    }

    pub fn running_helper(&self) -> Option<&HelperJob> {
        self.helpers.latest.as_ref().filter(|helper_job| helper_job.end.is_none())
    }

    /// Why the last errand came to nothing, if it did.
    pub fn why_helper_was_inconclusive(&self) -> Option<&str> {
        let end = self.helpers.latest.as_ref()?.end.as_ref()?;
        (end.judgement == Judgement::Inconclusive).then_some(&end.summary)
    }

    /// Whether this is an aide with nothing left to do.
    pub fn is_finished_helper(&self, now: Timestamp) -> bool {
        self.spec
            .helper
            .as_ref()
            .is_some_and(|helper| self.helpers.is_dismissed || now >= helper.deadline)
    }

    /// What the task that this aide serves has to hear, now that `events` have changed the aide.
    pub fn event_for_served(
        &self,
        served: &Task,
        events: &[Event],
        now: Timestamp,
    ) -> Option<Event> {
        let helper_job =
            served.running_helper().filter(|helper_job| helper_job.helper == self.id)?;
        let reply = events.iter().rev().find_map(|event| match event {
            Event::Worker(_, WorkerEvent::TurnEnded { ending: TurnEnding::Replied(reply), .. }) => {
                Some(reply.as_str())
            }
            _ => None,
        });
        // A spawn that is called off is about to be undone, and is no review that failed.
        let is_over =
            self.is_at_rest() && self.state() != State::Waiting && self.phase != Phase::Spawning;
        let (judgement, summary) = match reply.and_then(|reply| judge(helper_job.role, reply)) {
            _ if self.is_finished_helper(now) => return Some(self.missed_deadline()),
            _ if events.contains(&Event::SpawnUndone) => return Some(Event::HelperUndone(self.id)),
            Some(judged) => judged,
            None if is_over && reply.is_some() => {
                (Judgement::Inconclusive, format!("its reply was unclear: {}", self.summary()))
            }
            None if is_over => (Judgement::Inconclusive, self.summary()),
            None => {
                let asks = (self.state() == State::Waiting).then(|| self.summary());
                return (asks != helper_job.asks)
                    .then_some(Event::HelperAsks { helper: self.id, asks });
            }
        };
        let (summary, reply) = (one_line(&summary, SUMMARY_CHARACTERS), reply.map(String::from));
        Some(Event::HelperEnded { helper: self.id, judgement, summary, reply })
    }

    pub fn missed_deadline(&self) -> Event {
        Event::helper_cancelled(self.id, "it missed its deadline")
    }

    pub(crate) fn delegate(&mut self, helper_job: &HelperJob) {
        if self.helpers.latest.as_ref().is_some_and(|last| last.helper >= helper_job.helper) {
            return;
        }
        // A rejection stands until another reviewer gives a verdict.
        self.helpers.review.take_if(|review| review.judgement() == Some(Judgement::Approved));
        self.helpers.latest = Some(helper_job.clone());
    }

    pub(crate) fn open_job_of(&mut self, helper: TaskId) -> Option<&mut HelperJob> {
        self.helpers
            .latest
            .as_mut()
            .filter(|helper_job| helper_job.helper == helper && helper_job.end.is_none())
    }

    pub(crate) fn end_helper_job(
        &mut self,
        helper: TaskId,
        end: HelperResult,
        reply: Option<&str>,
    ) {
        let Some(helper_job) = self.open_job_of(helper) else { return };
        (helper_job.asks, helper_job.end) = (None, Some(end.clone()));
        match (helper_job.role, end.judgement) {
            (Role::Review, Judgement::Inconclusive) => self.run.budget.unclear_reviews += 1,
            (Role::Review, _) => {
                self.helpers.review = Some(helper_job.clone());
                self.run.budget.unclear_reviews = 0;
            }
            (_, Judgement::Approved) => self.helpers.draft = Some(end.event),
            _ => {}
        }
        self.learn_from(reply.unwrap_or_default());
    }

    pub(crate) fn learn_from(&mut self, reply: &str) {
        for lesson in envelope::lessons(reply) {
            if self.run.lessons.len() < LESSONS && !self.run.lessons.contains(&lesson) {
                self.run.lessons.push(lesson);
            }
        }
    }
}

impl Event {
    pub fn helper_cancelled(helper: TaskId, why: &str) -> Self {
        Self::HelperEnded {
            helper,
            judgement: Judgement::Inconclusive,
            summary: why.into(),
            reply: None,
        }
    }
}

fn judge(role: Role, reply: &str) -> Option<(Judgement, String)> {
    let is_review = role == Role::Review;
    Some(match Envelope::of(reply)? {
        Envelope::Approved(_)
            if is_review && let Some(finding) = envelope::blocking_finding(reply) =>
        {
            (Judgement::Rejected, format!("approved in spite of a blocking finding: {finding}"))
        }
        Envelope::Approved(summary) if is_review => (Judgement::Approved, summary.into()),
        Envelope::Changes(summary) if is_review => (Judgement::Rejected, summary.into()),
        Envelope::Done(summary) if !is_review => (Judgement::Approved, summary.into()),
        Envelope::Blocked(need) => (Judgement::Inconclusive, format!("it is blocked: {need}")),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_clean_approval_approves() {
        let judged = |reply| judge(Role::Review, reply).map(|(judgement, _)| judgement);
        for reply in [
            "FLEET_REVIEW_APPROVED: fine",
            "BLOCKING: none\nADVISORY: rename x\n**FLEET_REVIEW_APPROVED: fine**",
            "## Blocking findings\n\nNone.\n\nFLEET_REVIEW_APPROVED: fine",
            "Blocking: 0\nNon-blocking: a typo\nFLEET_REVIEW_APPROVED: fine",
            "Blocking calls are avoided here: good.\nFLEET_REVIEW_APPROVED: fine",
            "## Blocking issues\n\nNo blocking issues found.\n\nFLEET_REVIEW_APPROVED: fine",
            "## Blocking issues\n- _None identified._ \nFLEET_REVIEW_APPROVED: fine",
            "**Blocking:** I didn’t find any. The tests pass.\nFLEET_REVIEW_APPROVED: fine",
            "BLOCKING: there are no blockers in this change\nFLEET_REVIEW_APPROVED: fine",
            "## Blocking\n## Advisory\n- a typo\nFLEET_REVIEW_APPROVED: fine",
        ] {
            assert_eq!(judged(reply), Some(Judgement::Approved), "{reply}");
        }
        for reply in [
            "FLEET_REVIEW_CHANGES: no",
            "BLOCKING: it leaks\nFLEET_REVIEW_APPROVED: fine",
            "BLOCKING: none of the errors are handled\nFLEET_REVIEW_APPROVED: fine",
            "## Blocking issues\nNo tests were found.\nFLEET_REVIEW_APPROVED: fine",
            "BLOCKING: no blocking issues, but it leaks\nFLEET_REVIEW_APPROVED: fine",
            "BLOCKING: there is a bug in this code\nFLEET_REVIEW_APPROVED: fine",
            "1. **Blocking:** it leaks\nFLEET_REVIEW_APPROVED: fine",
            "- [blocking] it leaks\nFLEET_REVIEW_APPROVED: fine",
            "### Blocking issues\n\n- it leaks\nFLEET_REVIEW_APPROVED: fine",
        ] {
            assert_eq!(judged(reply), Some(Judgement::Rejected), "{reply}");
        }
        for reply in ["Looks good", "FLEET_WORKER_DONE: ok", "FLEET_REVIEW_APPROVED: x\nOr not?"] {
            assert_eq!(judged(reply), None, "{reply}");
        }
    }
}
