//! Identifiers. Each has a type of its own, so that the compiler keeps them apart.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! number {
    ($(#[$doc:meta])* $name:ident($inner:ty)) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize)]
        pub struct $name(pub $inner);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl std::str::FromStr for $name {
            type Err = std::num::ParseIntError;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.parse().map(Self)
            }
        }
    };
}

number! {
    /// Identifies a task. A ledger may reuse a task's name, but never its id.
    TaskId(i64)
}

number! {
    /// An event's position in the ledger. A later event has a greater cursor.
    Cursor(i64)
}

number! {
    /// Identifies a worker within its task. Workers are numbered from 1, in order of launch.
    WorkerId(u32)
}

number! {
    /// Identifies a turn within its task. Turns are numbered from 1, across all the task's workers.
    TurnId(u32)
}

number! {
    /// Identifies a message within its task. The brief is 0, and follow-ups are numbered from 1.
    MessageId(u32)
}

number! {
    /// Identifies a note that was saved with `fleet note`.
    NoteId(i64)
}

number! {
    /// The number of a GitHub issue or pull request. GitHub numbers both in one sequence.
    IssueNumber(u32)
}

impl MessageId {
    pub const BRIEF: Self = Self(0);

    /// The name of the file in the worker's folder that holds this message.
    pub fn file_name(self) -> String {
        match self {
            Self::BRIEF => ".fleet-brief.md".into(),
            Self(number) => format!(".fleet-followup-{number}.md"),
        }
    }

    /// Whether the last part of `path` is the [`file_name`](Self::file_name) of any message.
    pub fn is_message_file(path: &std::path::Path) -> bool {
        let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        let number = name.strip_prefix(".fleet-followup-").and_then(|it| it.strip_suffix(".md"));
        name == Self::BRIEF.file_name() || number.is_some_and(|it| it.parse::<Self>().is_ok())
    }
}

/// The full hash of a git commit.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CommitId(pub String);

impl CommitId {
    /// Whether the text is a full hash, which git cannot take for an option or the name of a ref.
    pub fn is_hash(&self) -> bool {
        matches!(self.0.len(), 40 | 64) && self.0.bytes().all(|digit| digit.is_ascii_hexdigit())
    }

    /// The first eight characters of the hash, for display.
    pub fn short(&self) -> &str {
        self.0.get(..8).unwrap_or(&self.0)
    }
}

impl fmt::Display for CommitId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The name of a local branch, without `refs/heads/`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Branch(pub String);

impl Branch {
    /// The branch that a full ref names. `None` means that the ref is not under `refs/heads/`.
    pub fn of(reference: &str) -> Option<Self> {
        reference.strip_prefix("refs/heads/").map(|name| Self(name.into()))
    }

    /// The branch's full ref.
    pub fn reference(&self) -> String {
        format!("refs/heads/{}", self.0)
    }

    /// The full ref that tracks the branch on `remote`.
    pub fn tracking_ref(&self, remote: &str) -> String {
        format!("refs/remotes/{remote}/{}", self.0)
    }
}

impl fmt::Display for Branch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
