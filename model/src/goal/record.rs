//! A goal's record, and the events that change it.

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::base::{Branch, CommitId, Cursor, TaskName, limits, text};

const TASK_PREFIX: &str = "goal-";

/// `advisor`, `implementer`, `implementer-2` and so on.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Seat(String);

impl Seat {
    pub fn advisor() -> Self {
        Self("advisor".into())
    }

    pub fn implementer(nth: usize) -> Self {
        Self(if nth == 1 { "implementer".into() } else { format!("implementer-{nth}") })
    }

    pub fn is_advisor(&self) -> bool {
        *self == Self::advisor()
    }

    pub fn task_name(&self) -> TaskName {
        format!("{TASK_PREFIX}{self}").parse().expect("a seat's id names a task")
    }

    /// By its own id, or its task's name.
    pub fn is_named(&self, name: &str) -> bool {
        name.trim_start_matches(TASK_PREFIX).eq_ignore_ascii_case(&self.0)
    }
}

impl fmt::Display for Seat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

pub fn listed<'a>(seats: impl IntoIterator<Item = &'a Seat>) -> String {
    seats.into_iter().map(|seat| seat.0.as_str()).collect::<Vec<_>>().join(", ")
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GoalTerms {
    /// The goal in one line. All of it is in the advisor's brief.
    pub title: String,
    pub branch: Branch,
    pub base: CommitId,
    pub implementers: Vec<Seat>,
    pub rounds: Option<u32>,
    /// Each pause moves it on by its own length.
    pub deadline: Option<Timestamp>,
    pub relay: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Goal {
    pub terms: GoalTerms,
    /// The branch's commit at the last report. It never loses that.
    pub tip: CommitId,
    /// The advisor's replies so far.
    pub rounds: u32,
    /// Its useless replies in a row.
    pub strikes: u32,
    pub advisor: AdvisorState,
    pub mail: Vec<PendingMessage>,
    /// For each implementer that has had mail, the last of its rests that was reported.
    pub reported: BTreeMap<Seat, Cursor>,
    pub secrets: Vec<WithheldMessage>,
    /// The first is the one that is shown, and that `continue` answers.
    pub pauses: Vec<Pause>,
    pub checkpoint: Option<Checkpoint>,
    pub is_abandoned: bool,
    pub ending: Option<GoalEnding>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AdvisorState {
    Asked,
    /// In the turn that this event ended.
    Replied(Cursor),
    Idle,
    /// It said DONE, and has been told nothing since.
    Finished,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sender {
    Operator,
    Fleet,
    #[serde(untagged)]
    Seat(Seat),
}

impl fmt::Display for Sender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Operator => f.write_str("operator"),
            Self::Fleet => f.write_str("fleet"),
            Self::Seat(seat) => seat.fmt(f),
        }
    }
}

/// Its id is the cursor of the event that holds it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GoalMessage {
    pub from: Sender,
    pub to: Vec<Seat>,
    pub text: String,
    /// Only for the seats' next turn, whenever that is.
    pub can_wait: bool,
}

/// A message on its way to one seat.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PendingMessage {
    pub message: Cursor,
    pub to: Seat,
    /// It starts a turn for a seat that is idle.
    pub wakes: bool,
    /// It follows the present turn of a seat that is at work.
    pub overtakes: bool,
    /// An instruction from before the advisor knew of a withheld message. It may still replace it.
    pub is_doubted: bool,
}

/// A message of the operator's that names paths, and that the advisor has not been given.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WithheldMessage {
    pub message: Cursor,
    pub paths: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    pub reason: PauseReason,
    pub detail: String,
    pub evidence: Vec<String>,
    /// The only seat that it stops.
    pub seat: Option<Seat>,
    /// The messages whose passing on would end it.
    pub withheld: Vec<Cursor>,
    /// Of the checkpoint that it is for.
    pub generation: Option<u32>,
    pub at: Timestamp,
}

impl Pause {
    pub fn new(reason: PauseReason, detail: &str, evidence: Vec<String>, at: Timestamp) -> Self {
        let detail = text::one_line(detail, limits::SUMMARY_CHARACTERS);
        Self { reason, detail, evidence, seat: None, withheld: Vec::new(), generation: None, at }
    }

    pub fn describe(&self) -> String {
        let seat = self.seat.as_ref().map(|seat| format!(" for {seat}")).unwrap_or_default();
        let evidence = if self.evidence.is_empty() {
            String::new()
        } else {
            format!(" ({})", self.evidence.join("; "))
        };
        format!("{}{seat}: {}{evidence}", self.reason, self.detail)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum PauseReason {
    OperatorCheckpoint,
    AdvisorEscalated,
    AdvisorUnclear,
    TurnIncomplete,
    AuthorityConflict,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub milestone: String,
    pub generation: u32,
    pub state: CheckpointState,
    pub signalled_at: Option<Timestamp>,
    pub continued_at: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum CheckpointState {
    Armed,
    Signalled,
    Continued,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GoalEnding {
    pub reason: GoalOutcome,
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum GoalOutcome {
    Done,
    Ceiling,
    IntegrationFailed,
    Escalated,
    PeerBusy,
    TransportFailed,
    InvariantViolated,
    Aborted,
}

impl GoalOutcome {
    pub fn because(self, detail: impl Into<String>) -> GoalEnding {
        GoalEnding { reason: self, detail: detail.into() }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", prefix = "goal_")]
#[cfg_attr(test, derive(strum::EnumDiscriminants))]
#[cfg_attr(test, strum_discriminants(name(GoalEventKind), derive(strum::VariantArray)))]
pub enum GoalEvent {
    Begun(GoalTerms),
    Said(GoalMessage),
    /// Recorded together with the message that holds them, in the seat's own task.
    Delivered {
        seat: Seat,
        messages: Vec<Cursor>,
    },
    /// The advisor's reply has been acted on.
    Heard(ReplyKind),
    Reported {
        seat: Seat,
        rest: Cursor,
        tip: CommitId,
    },
    PassedOn(Cursor),
    Armed(String),
    Paused(Pause),
    Continued(Timestamp),
    Abandoned,
    Resumed,
    Ended(GoalEnding),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReplyKind {
    Understood,
    Useless,
    Finished,
}

impl Goal {
    pub fn seats(&self) -> Vec<Seat> {
        [Seat::advisor()].into_iter().chain(self.terms.implementers.iter().cloned()).collect()
    }

    pub fn is_live(&self) -> bool {
        self.ending.is_none()
    }

    pub fn was_aborted(&self) -> bool {
        self.ending.as_ref().is_some_and(|ending| ending.reason == GoalOutcome::Aborted)
    }

    /// As a whole, and not in one seat.
    pub fn is_paused(&self) -> bool {
        self.pauses.iter().any(|pause| pause.seat.is_none())
    }

    pub fn armed(&self) -> Option<&Checkpoint> {
        self.checkpoint.as_ref().filter(|checkpoint| checkpoint.state == CheckpointState::Armed)
    }

    pub fn mail_for<'a>(&'a self, seat: &'a Seat) -> impl Iterator<Item = &'a PendingMessage> {
        self.mail.iter().filter(move |pending| pending.to == *seat)
    }

    pub fn would_wake(&self, seat: &Seat) -> bool {
        self.mail_for(seat).any(|pending| pending.wakes)
    }

    pub fn has_spent_rounds(&self, more: u32) -> bool {
        self.terms.rounds.is_some_and(|limit| self.rounds + more >= limit)
    }
}

impl GoalEvent {
    pub fn to_advisor(text: String, can_wait: bool) -> Self {
        Self::Said(GoalMessage { from: Sender::Fleet, to: vec![Seat::advisor()], text, can_wait })
    }
}
