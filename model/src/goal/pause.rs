//! Pauses, in which a goal waits for the operator, and checkpoints, which schedule a pause.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Seat;
use crate::base::{Cursor, limits, text};

/// A stop of the whole goal or of one seat, until the operator answers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    pub reason: PauseReason,
    pub detail: String,
    /// Facts that fleet observed, to help the operator decide.
    pub evidence: Vec<String>,
    /// The only seat that is paused. `None` means that the whole goal is paused.
    pub seat: Option<Seat>,
    /// The withheld messages that caused the pause. The pause ends by itself once the advisor has
    /// been given all of them.
    pub withheld: Vec<Cursor>,
    /// The generation of the checkpoint that caused the pause. `None` for any other cause.
    pub generation: Option<u32>,
    pub at: Timestamp,
}

impl Pause {
    /// A pause of the whole goal.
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

/// Why a goal or a seat is paused.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum PauseReason {
    /// The advisor says that the operator's checkpoint is reached.
    OperatorCheckpoint,
    /// The advisor has a question for the operator.
    AdvisorEscalated,
    /// Too many of the advisor's replies in a row could not be acted on.
    AdvisorUnclear,
    /// The advisor's turn was interrupted, or stopped at a limit that fleet does not wait out.
    TurnIncomplete,
    /// An instruction names a path that is also in a message withheld from the advisor.
    AuthorityConflict,
}

/// A milestone at which the operator wants the goal to pause. A goal has one checkpoint at a time,
/// so arming another replaces it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub milestone: String,
    /// Numbers the goal's checkpoints from 1, so that a pause cannot affect a later checkpoint.
    pub generation: u32,
    pub state: CheckpointState,
    pub signalled_at: Option<Timestamp>,
    pub continued_at: Option<Timestamp>,
}

/// How far a checkpoint has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum CheckpointState {
    /// The milestone is not reached yet, so the advisor's DONE is refused.
    Armed,
    /// The advisor has said MILESTONE, and the goal has paused.
    Signalled,
    /// The operator has ended that pause.
    Continued,
}
