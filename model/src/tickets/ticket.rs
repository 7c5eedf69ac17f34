//! A ticket is the GitHub issue that a task was made from. fleet reports the task's progress there.

use serde::{Deserialize, Serialize};

use super::GithubRepo;
use crate::base::{Cursor, IssueNumber, TaskName};

/// The label of a ticket whose worker has asked a question.
pub const NEEDS_INFO: &str = "needs-info";

/// The GitHub issue that a task was made from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    #[serde(rename = "hub")]
    pub github_repo: GithubRepo,
    pub number: IssueNumber,
    pub title: String,
    /// The label that marks an issue as ready for fleet.
    pub label: String,
    /// The GitHub user whom fleet assigns to claim the issue.
    pub login: String,
    /// Whether the brief includes everyone's comments, and not only those of the issue's author and
    /// the repository's members and collaborators.
    pub all_comments: bool,
}

impl IssueNumber {
    /// The name of the task for the issue with this number.
    pub fn task_name(self) -> TaskName {
        format!("issue-{self}").parse().expect("a word and a number name a task")
    }
}

/// A change in a task that fleet reports to the task's ticket.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TicketNotice {
    /// The task is starting, so the ticket is assigned.
    Claim,
    /// The worker is blocked, so the ticket is unassigned until it gets an answer or its blockers
    /// are merged.
    Park,
    /// The task has failed.
    Failure,
    /// The task is merged.
    Close,
    /// The task was retired without a merge, so the ticket is unassigned.
    Release,
    /// A person has finished the work by hand.
    Reconciliation,
}

/// One change to a ticket. Each is safe to repeat after a crash.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TicketWrite {
    Assign,
    Unassign,
    Comment {
        text: String,
        /// A unique string hidden in the comment, by which fleet sees whether it is already posted.
        mark: String,
    },
    AddLabel(String),
    RemoveLabel(String),
    /// Records that the ticket is blocked by this other issue.
    AddBlocker(IssueNumber),
    Close,
}

/// A notice and the writes that deliver it. It is recorded before the first write is made.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TicketUpdate {
    pub notice: TicketNotice,
    pub writes: Vec<TicketWrite>,
}

/// How far a task's ticket has been brought up to date.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TicketSync {
    /// The last notice, with the task's `last_rest` at that time. The cursor lets a task that fails
    /// or is blocked again get another notice of the same kind.
    pub last: Option<(TicketNotice, Cursor)>,
    /// The writes that are recorded, but not yet confirmed as made.
    pub outbox: Vec<TicketWrite>,
    /// Whether a parked task may continue as soon as the tasks that it depends on are merged.
    pub is_ready: bool,
    /// The tickets that the worker has said it is blocked by. fleet waits for each only once.
    pub awaited: Vec<IssueNumber>,
    /// Why the ticket could not be claimed when the task was due to start or continue.
    #[serde(rename = "withheld")]
    pub claim_failure: Option<String>,
}
