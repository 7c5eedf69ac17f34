//! Reviews and plans. Each is an errand that an aide runs for a task. The aide is a hidden task of
//! its own, with a throwaway checkout, so it is hosted, routed and recovered like any other.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::envelope::{self, Envelope};
use super::limits::SUMMARY_CHARACTERS;
use super::*;
use crate::text::one_line;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    Build,
    Review,
    Repair,
    Plan,
    Advise,
}

/// In an aide's spec.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Aide {
    pub serves: TaskId,
    pub serves_name: TaskName,
    pub role: Role,
    pub deadline: Timestamp,
}

/// In the task that is served.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Errand {
    pub aide: TaskId,
    pub role: Role,
    pub head: CommitId,
    pub agent: String,
    pub profile: ProfileName,
    /// The dialog that the aide is at.
    pub asks: Option<String>,
    pub end: Option<ErrandEnd>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ErrandEnd {
    pub judgement: Judgement,
    pub summary: String,
    /// The event that holds the aide's whole reply.
    pub event: Cursor,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Judgement {
    /// For a planner: it has written the plan.
    Approved,
    Rejected,
    Inconclusive,
}

impl Errand {
    pub fn judgement(&self) -> Option<Judgement> {
        self.end.as_ref().map(|end| end.judgement)
    }
}

impl Task {
    pub fn role(&self) -> Role {
        match &self.spec.aide {
            Some(aide) => aide.role,
            None if self.goal.is_some() => Role::Advise,
            None if self.budget.conflict == ConflictStage::InRepair => Role::Repair,
            None => Role::Build,
        }
    }

    pub fn errand_under_way(&self) -> Option<&Errand> {
        self.errand.as_ref().filter(|errand| errand.end.is_none())
    }

    /// Why the last errand came to nothing, if it did.
    pub fn fruitless_errand(&self) -> Option<&str> {
        let end = self.errand.as_ref()?.end.as_ref()?;
        (end.judgement == Judgement::Inconclusive).then_some(&end.summary)
    }

    /// Whether this is an aide with nothing left to do.
    pub fn is_due_to_leave(&self, now: Timestamp) -> bool {
        self.spec.aide.as_ref().is_some_and(|aide| self.is_dismissed || now >= aide.deadline)
    }

    /// What the task that this aide serves has to hear, now that `events` have changed the aide.
    pub fn report_to(&self, served: &Task, events: &[Event], now: Timestamp) -> Option<Event> {
        let errand = served.errand_under_way().filter(|errand| errand.aide == self.id)?;
        let reply = events.iter().rev().find_map(|event| match event {
            Event::Worker(_, WorkerEvent::TurnEnded { ending: Ending::Replied(reply), .. }) => {
                Some(reply.as_str())
            }
            _ => None,
        });
        // A spawn that is called off is about to be undone, and is no review that failed.
        let is_over =
            self.is_at_rest() && self.state() != State::Waiting && self.phase != Phase::Spawning;
        let (judgement, summary) = match reply.and_then(|reply| judge(errand.role, reply)) {
            _ if self.is_due_to_leave(now) => return Some(self.missed_deadline()),
            _ if events.contains(&Event::SpawnUndone) => return Some(Event::ErrandUndone(self.id)),
            Some(judged) => judged,
            None if is_over && reply.is_some() => {
                (Judgement::Inconclusive, format!("its reply was unclear: {}", self.summary()))
            }
            None if is_over => (Judgement::Inconclusive, self.summary()),
            None => {
                let asks = (self.state() == State::Waiting).then(|| self.summary());
                return (asks != errand.asks).then_some(Event::AideAsks { aide: self.id, asks });
            }
        };
        let (summary, reply) = (one_line(&summary, SUMMARY_CHARACTERS), reply.map(String::from));
        Some(Event::ErrandEnded { aide: self.id, judgement, summary, reply })
    }

    pub fn missed_deadline(&self) -> Event {
        Event::errand_called_off(self.id, "it missed its deadline")
    }
}

impl Event {
    pub fn errand_called_off(aide: TaskId, why: &str) -> Self {
        Self::ErrandEnded {
            aide,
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
