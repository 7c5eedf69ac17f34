//! The names of machines, and of a task's copy on one.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const LOCAL: &str = "local";
const LONGEST_NAME: usize = 40;

/// The name of a table under `[machines]`, or `local` for this machine.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct MachineName(String);

impl MachineName {
    pub fn local() -> Self {
        Self(LOCAL.into())
    }

    pub fn is_local(&self) -> bool {
        self.0 == LOCAL
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for MachineName {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
        if name.len() <= LONGEST_NAME
            && name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(is_allowed)
        {
            return Ok(Self(name.into()));
        }
        Err(format!(
            "{name:?} cannot name a machine: use up to {LONGEST_NAME} letters, digits, '-' and '_', \
             and start with a letter or a digit"
        ))
    }
}

impl TryFrom<String> for MachineName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

impl fmt::Display for MachineName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A random text that ties a task to its copy on a far machine.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FarKey(pub String);

impl fmt::Display for FarKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
