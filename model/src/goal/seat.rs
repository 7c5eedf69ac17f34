//! Names the participants of a goal.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::TaskName;

const TASK_PREFIX: &str = "goal-";

/// The id of a goal's participant: `advisor`, `implementer`, `implementer-2` and so on.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Seat(String);

impl Seat {
    pub fn advisor() -> Self {
        Self("advisor".into())
    }

    /// The seat of the `nth` implementer, counting from 1.
    pub fn implementer(nth: usize) -> Self {
        Self(if nth == 1 { "implementer".into() } else { format!("implementer-{nth}") })
    }

    pub fn is_advisor(&self) -> bool {
        *self == Self::advisor()
    }

    /// The name of the seat's task in a goal with this name, or with none. The error says why the
    /// two make no valid name.
    pub fn task_name(&self, goal: Option<&TaskName>) -> Result<TaskName, String> {
        match goal {
            Some(goal) => format!("{goal}-{self}").parse(),
            None => format!("{TASK_PREFIX}{self}").parse(),
        }
    }

    /// Whether `name` is this seat's id, or the name of its task in a goal with no name.
    pub fn is_named(&self, name: &str) -> bool {
        name.trim_start_matches(TASK_PREFIX).eq_ignore_ascii_case(&self.0)
    }
}

impl fmt::Display for Seat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The seats' ids, separated by commas.
pub fn list_seats<'a>(seats: impl IntoIterator<Item = &'a Seat>) -> String {
    seats.into_iter().map(|seat| seat.0.as_str()).collect::<Vec<_>>().join(", ")
}
