//! What the user asks for to keep a worker from getting around its checks.

use serde::{Deserialize, Serialize};

/// The safeguards from flags or a plan, before the configuration's are added.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Safeguards {
    /// Whether the terms are strict. `None` leaves that to the configuration, and to whether the task
    /// is unattended.
    pub strict: Option<bool>,
    /// Patterns for the paths that the task may not change.
    pub protect: Vec<String>,
    pub hidden_checks: Vec<String>,
    /// Whether the task's tests must fail on the base's code.
    pub prove: bool,
}

impl Safeguards {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }
}
