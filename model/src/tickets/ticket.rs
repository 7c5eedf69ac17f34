//! A task that stands for a GitHub issue, and what that ticket is owed.

use serde::{Deserialize, Serialize};

use super::GithubRepo;
use crate::base::{Cursor, Number, TaskName};

pub const NEEDS_INFO: &str = "needs-info";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    #[serde(rename = "hub")]
    pub github_repo: GithubRepo,
    pub number: Number,
    pub title: String,
    /// The label that marks it as ready.
    pub label: String,
    /// Who claims it.
    pub login: String,
    pub all_comments: bool,
}

impl Number {
    pub fn task_name(self) -> TaskName {
        format!("issue-{self}").parse().expect("a word and a number name a task")
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TicketNotice {
    Claim,
    Park,
    Failure,
    Close,
    /// Its task was retired without a merge.
    Release,
    Reconciliation,
}

/// One change to a ticket. Each is safe to make again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TicketWrite {
    Assign,
    Unassign,
    /// The mark is hidden in the comment, and tells whether it has been made.
    Comment {
        text: String,
        mark: String,
    },
    AddLabel(String),
    RemoveLabel(String),
    AddBlocker(Number),
    Close,
}

/// A notice and its writes, recorded before the first of them is made.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TicketUpdate {
    pub notice: TicketNotice,
    pub writes: Vec<TicketWrite>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TicketSync {
    /// The last notice, and the rest of the task that it was about.
    pub last: Option<(TicketNotice, Cursor)>,
    /// Writes that are recorded, and not known to be made.
    pub outbox: Vec<TicketWrite>,
    /// A parked ticket may be taken up again, once the tasks that it comes after are merged.
    pub is_ready: bool,
    /// The tickets that its worker has waited for. It does so once for each.
    pub awaited: Vec<Number>,
    /// Why it could not be claimed when its turn came.
    pub withheld: Option<String>,
}
