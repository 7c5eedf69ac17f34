//! Numbers and names that identify things, each as a type of its own.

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
    /// Never used twice in a ledger, unlike a name.
    TaskId(i64)
}

number! {
    /// An event's place in the ledger.
    Cursor(i64)
}

number! {
    /// Counts a task's launches, from 1.
    WorkerId(u32)
}

number! {
    /// Counts a task's turns, from 1.
    TurnId(u32)
}

number! {
    /// 0 is the brief; follow-ups count from 1.
    MessageId(u32)
}

number! { NoteId(i64) }

number! {
    /// Of an issue or a pull request, which GitHub counts together.
    Number(u32)
}

impl MessageId {
    pub const BRIEF: Self = Self(0);

    /// Whether a file has the name that some message would have.
    pub fn names_a_file(path: &std::path::Path) -> bool {
        let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        let number = name.strip_prefix(".fleet-followup-").and_then(|it| it.strip_suffix(".md"));
        name == Self::BRIEF.file_name() || number.is_some_and(|it| it.parse::<Self>().is_ok())
    }

    pub fn file_name(self) -> String {
        match self {
            Self::BRIEF => ".fleet-brief.md".into(),
            Self(number) => format!(".fleet-followup-{number}.md"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CommitId(pub String);

impl CommitId {
    pub fn short(&self) -> &str {
        self.0.get(..8).unwrap_or(&self.0)
    }
}

impl fmt::Display for CommitId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A local branch, without `refs/heads/`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Branch(pub String);

impl Branch {
    /// The local branch that a full ref names, if it does.
    pub fn of(reference: &str) -> Option<Self> {
        reference.strip_prefix("refs/heads/").map(|name| Self(name.into()))
    }

    pub fn reference(&self) -> String {
        format!("refs/heads/{}", self.0)
    }

    /// Its remote-tracking reference.
    pub fn on(&self, remote: &str) -> String {
        format!("refs/remotes/{remote}/{}", self.0)
    }
}

impl fmt::Display for Branch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
