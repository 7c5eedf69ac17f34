//! Turns what happens in a helper's own task into an event for the task that the helper serves.

use jiff::Timestamp;

use super::{Event, Phase, State, Task};
use crate::base::envelope::Envelope;
use crate::base::limits::SUMMARY_CHARACTERS;
use crate::base::text::one_line;
use crate::base::{TaskId, labels};
use crate::review::{Judgement, Role};
use crate::worker::{TurnEnding, WorkerEvent};

impl Task {
    /// Whether this task is a helper that has been dismissed, or is past its deadline.
    pub fn is_finished_helper(&self, now: Timestamp) -> bool {
        self.spec
            .helper
            .as_ref()
            .is_some_and(|helper| self.helpers.is_dismissed || now >= helper.deadline)
    }

    /// The event to record in `served`, now that `events` have been applied to this helper. `None`
    /// means that nothing has changed for `served`, or that `served` no longer waits for this
    /// helper.
    pub fn event_for_served(
        &self,
        served: &Task,
        events: &[Event],
        now: Timestamp,
    ) -> Option<Event> {
        let job = served.running_helper().filter(|job| job.helper == self.id)?;
        if self.is_finished_helper(now) {
            return Some(self.missed_deadline(served));
        }
        if events.contains(&Event::SpawnUndone) {
            return Some(Event::HelperUndone(self.id));
        }
        let reply = last_reply(events);
        if let Some((mut judgement, summary)) = self.job_result(job.real_role(), reply) {
            if job.is_judging() && reply.and_then(|reply| job.winner_in(reply)).is_none() {
                judgement = Judgement::Inconclusive;
            }
            return Some(Event::HelperEnded {
                helper: self.id,
                judgement,
                summary: one_line(&summary, SUMMARY_CHARACTERS),
                reply: reply.map(String::from),
            });
        }
        let asks = (self.state() == State::Waiting).then(|| self.summary());
        (asks != job.asks).then_some(Event::HelperAsks { helper: self.id, asks })
    }

    /// The event that tells `served` that this helper has run out of time. If a server's outage is
    /// the cause, a run simply starts another helper.
    pub fn missed_deadline(&self, served: &Task) -> Event {
        if self.session.errors.server > 0 && served.run.settings.is_some() {
            return Event::HelperUndone(self.id);
        }
        Event::helper_cancelled(self.id, "it missed its deadline")
    }

    /// The judgement and summary of this helper's job. `None` means that the job is still running.
    fn job_result(&self, role: Role, reply: Option<&str>) -> Option<(Judgement, String)> {
        if let Some(result) = reply.and_then(|reply| read_judgement(role, reply)) {
            return Some(result);
        }
        // A helper that stops while it is spawning is about to be undone, so its job has not
        // failed.
        let has_stopped =
            self.is_at_rest() && self.state() != State::Waiting && self.phase != Phase::Spawning;
        if !has_stopped {
            return None;
        }
        let summary = match reply {
            Some(_) => format!("its reply was unclear: {}", self.summary()),
            None => self.summary(),
        };
        Some((Judgement::Inconclusive, summary))
    }
}

impl Event {
    /// The event that ends a helper's job as inconclusive, for this reason.
    pub fn helper_cancelled(helper: TaskId, why: &str) -> Self {
        Self::HelperEnded {
            helper,
            judgement: Judgement::Inconclusive,
            summary: why.into(),
            reply: None,
        }
    }
}

fn last_reply(events: &[Event]) -> Option<&str> {
    events.iter().rev().find_map(|event| match event {
        Event::Worker(_, WorkerEvent::TurnEnded { ending: TurnEnding::Replied(reply), .. }) => {
            Some(reply.as_str())
        }
        _ => None,
    })
}

/// The judgement and summary in a helper's reply. `None` means that the reply has no envelope that
/// fits the helper's role.
fn read_judgement(role: Role, reply: &str) -> Option<(Judgement, String)> {
    let is_review = role == Role::Review;
    Some(match Envelope::of(reply)? {
        Envelope::Approved(_)
            if is_review && let Some(finding) = labels::blocking_finding(reply) =>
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
        let judged = |reply| read_judgement(Role::Review, reply).map(|(judgement, _)| judgement);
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
