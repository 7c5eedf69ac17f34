//! Reviews and plans. Each is an errand that an aide runs for a task. The aide is a hidden task of
//! its own, with a throwaway checkout, so it is hosted, routed and recovered like any other.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::accounts::ProfileName;
use crate::base::{CommitId, Cursor, TaskId, TaskName};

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
pub struct Helper {
    pub serves: TaskId,
    pub serves_name: TaskName,
    pub role: Role,
    pub deadline: Timestamp,
}

/// In the task that is served.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HelperJob {
    #[serde(rename = "aide")]
    pub helper: TaskId,
    pub role: Role,
    pub head: CommitId,
    pub agent: String,
    pub profile: ProfileName,
    /// The dialog that the aide is at.
    pub asks: Option<String>,
    pub end: Option<HelperResult>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HelperResult {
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

impl HelperJob {
    pub fn judgement(&self) -> Option<Judgement> {
        self.end.as_ref().map(|end| end.judgement)
    }
}
