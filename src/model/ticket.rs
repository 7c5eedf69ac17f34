//! A task that stands for a GitHub issue, and what that ticket is owed.

use serde::{Deserialize, Serialize};

use super::{Cursor, Number, Role, Source, State, Task, TaskName};

pub const NEEDS_INFO: &str = "needs-info";

/// A repository on GitHub, and the remote that leads to it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hub {
    pub remote: String,
    pub host: String,
    /// `owner/name`.
    pub slug: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    pub hub: Hub,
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
pub enum Notice {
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
pub enum Write {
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
pub struct Posting {
    pub notice: Notice,
    pub writes: Vec<Write>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Post {
    /// The last notice, and the rest of the task that it was about.
    pub last: Option<(Notice, Cursor)>,
    /// Writes that are recorded, and not known to be made.
    pub outbox: Vec<Write>,
    /// A parked ticket may be taken up again, once the tasks that it comes after are merged.
    pub is_ready: bool,
    /// The tickets that its worker has waited for. It does so once for each.
    pub awaited: Vec<Number>,
    /// Why it could not be claimed when its turn came.
    pub withheld: Option<String>,
}

impl Task {
    pub fn ticket(&self) -> Option<&Ticket> {
        match &self.course.as_ref()?.source {
            Source::Ticket(ticket) => Some(ticket),
            _ => None,
        }
    }

    pub fn last_notice(&self) -> Option<Notice> {
        self.post.last.map(|(notice, _)| notice)
    }

    pub fn due_notice(&self) -> Option<Notice> {
        self.ticket()?;
        let (last, state) = (self.last_notice(), self.state());
        let unless_told =
            |notice| (self.post.last != Some((notice, self.rested_at))).then_some(notice);
        match state {
            _ if matches!(last, Some(Notice::Close | Notice::Reconciliation)) => None,
            _ if self.is_reconciled() => Some(Notice::Reconciliation),
            _ if self.is_merged() => Some(Notice::Close),
            State::Retired => {
                matches!(last?, Notice::Claim | Notice::Failure).then_some(Notice::Release)
            }
            State::Failed => unless_told(Notice::Failure),
            State::Blocked
                if self.role() == Role::Build && !self.is_finished() && !self.post.is_ready =>
            {
                unless_told(Notice::Park)
            }
            _ => None,
        }
    }

    pub fn owes_post(&self) -> bool {
        !self.post.outbox.is_empty() || self.due_notice().is_some()
    }

    /// It stays parked while it is claimed again, until its worker has been told.
    pub fn is_parked(&self) -> bool {
        let was_parked =
            self.post.is_ready || self.post.last == Some((Notice::Park, self.rested_at));
        self.state() == State::Blocked && was_parked && !self.is_finished()
    }

    pub(super) fn queue_writes(&mut self, Posting { notice, writes }: &Posting) {
        self.post.last = Some((*notice, self.rested_at));
        self.post.outbox.extend(writes.iter().cloned());
        for write in writes {
            if let (Write::AddBlocker(blocker), Some(course)) = (write, &mut self.course) {
                course.after.push(blocker.task_name());
                self.post.awaited.push(*blocker);
                self.post.is_ready = true;
            }
        }
    }

    pub(super) fn make_ready(&mut self) {
        (self.post.is_ready, self.post.withheld) = (self.is_parked(), None);
    }
}
