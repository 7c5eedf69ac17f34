//! How well tasks went, added up from their events, for `fleet report --by`.

use std::ops::AddAssign;
use std::time::Duration;

use jiff::Timestamp;

use crate::accounts::{Agent, Tokens};
use crate::base::CommitId;
use crate::landing::{Ci, Landing, MergeStage, PrSnapshot};
use crate::review::{Judgement, Role};
use crate::task::{Event, Repair, Task};
use crate::worker::WorkerEvent;

/// The figures of one task, or the sum of several.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct TrackRecord {
    pub tasks: u32,
    /// How many of the tasks have had their work verified.
    pub judged: u32,
    /// How many of those were never rejected: not by a check, a reviewer, CI or the checks of a merge. Work that
    /// strict terms hold back for a doubt counts as rejected, unless the doubt is answered with no new commit.
    pub passed_first_time: u32,
    pub repairs: u32,
    /// The tokens of the tasks' own workers, without their reviewers'.
    pub tokens: Tokens,
    /// The time that those workers spent in turns.
    pub time: Duration,
}

impl TrackRecord {
    /// Works out a task's figures from all its events. Also returns the agent that it began with.
    pub fn of(task: &Task, events: &[(Timestamp, Event)]) -> (Self, Agent) {
        let (mut first_agent, mut turn_began) = (None, None);
        let (mut is_judged, mut was_rejected, mut time) = (false, false, Duration::ZERO);
        let mut is_review = false;
        let mut held_commit: Option<&CommitId> = None;
        for (at, event) in events {
            match event {
                Event::Created(spec) => first_agent = Some(&spec.agent),
                Event::Reassigned { agent, .. } if !is_judged && time.is_zero() => {
                    first_agent = Some(agent)
                }
                Event::Verified(evidence) => {
                    is_judged = true;
                    was_rejected |= evidence.rejection.is_some()
                        || held_commit.is_some_and(|held| *held != evidence.head);
                    let is_held = task.spec.acceptance.is_strict && !evidence.doubts.is_empty();
                    held_commit = is_held.then_some(&evidence.head);
                }
                Event::DoubtsAccepted(_) => held_commit = None,
                Event::HelperEnded { judgement: Judgement::Approved, .. } if is_review => {
                    held_commit = None
                }
                Event::Delegated(job) => is_review = job.real_role() == Role::Review,
                Event::HelperEnded { judgement: Judgement::Rejected, .. } => {
                    was_rejected |= is_review
                }
                Event::SentBack { repair: Repair::Findings, .. }
                | Event::Landing(Landing {
                    stage: MergeStage::MergeFailed { failing_tip: None, .. },
                    ..
                })
                | Event::PullSeen(PrSnapshot { ci: Ci::Failed(_), .. }) => was_rejected = true,
                Event::Worker(_, WorkerEvent::TurnStarted { .. }) => turn_began = Some(*at),
                Event::Worker(_, WorkerEvent::TurnEnded { .. }) => {
                    time += turn_began
                        .take()
                        .map_or(Duration::ZERO, |began| at.duration_since(began).unsigned_abs());
                }
                _ => {}
            }
        }
        let last_verified = task.verification.evidence.as_ref().map(|evidence| &evidence.head);
        was_rejected |= task.why_held_at(last_verified).is_some();
        let record = Self {
            tasks: 1,
            judged: is_judged.into(),
            passed_first_time: (is_judged && !was_rejected).into(),
            repairs: task.run.repairs,
            tokens: task.tokens(),
            time,
        };
        let agent = first_agent.filter(|agent| !agent.is_unresolved()).unwrap_or(&task.spec.agent);
        (record, agent.clone())
    }
}

impl AddAssign for TrackRecord {
    fn add_assign(&mut self, other: Self) {
        self.tasks += other.tasks;
        self.judged += other.judged;
        self.passed_first_time += other.passed_first_time;
        self.repairs += other.repairs;
        self.tokens = self.tokens + other.tokens;
        self.time += other.time;
    }
}
