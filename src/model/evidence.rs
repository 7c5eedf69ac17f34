//! What fleet saw for itself, each piece bound to one commit.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{CommitId, Errand, Judgement, Task};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub head: CommitId,
    pub rejection: Option<String>,
    pub checks: Vec<CheckResult>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckResult {
    pub command: String,
    pub outcome: CheckOutcome,
    pub millis: u64,
    pub log: PathBuf,
    /// Where it ran, from the repository's root. `None` is the root.
    #[serde(default)]
    pub dir: Option<PathBuf>,
    /// The tracked files that it changed.
    #[serde(default)]
    pub rewrote: Vec<PathBuf>,
    /// Whether it failed for want of a program or a module, as when set-up is missing.
    #[serde(default)]
    pub lacks_dependency: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckOutcome {
    /// As a shell reports it: 128 plus the signal for a killed command.
    Exited(i32),
    TimedOut,
}

impl CheckResult {
    pub fn passed(&self) -> bool {
        self.outcome == CheckOutcome::Exited(0)
    }

    /// Says which of them failed, if any did.
    pub fn failures(checks: &[Self]) -> Option<String> {
        let failed: Vec<_> = checks.iter().filter(|it| !it.passed()).map(Self::describe).collect();
        (!failed.is_empty()).then(|| failed.join("; "))
    }

    pub fn describe(&self) -> String {
        let place =
            self.dir.as_ref().map(|dir| format!(" in {}", dir.display())).unwrap_or_default();
        let outcome = match self.outcome {
            CheckOutcome::Exited(0) => "passed".into(),
            CheckOutcome::Exited(code) => format!("failed with exit code {code}"),
            CheckOutcome::TimedOut => "timed out".into(),
        };
        let rewrote = match &self.rewrote[..] {
            [] => String::new(),
            files => format!(" and rewrote {}", crate::text::some_paths(files)),
        };
        format!("`{}`{place} {outcome}{rewrote}", self.command)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Push {
    pub head: CommitId,
    pub error: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Claimed,
    Checked,
    Approved,
    Rejected,
}

impl Verdict {
    pub fn is_proven(self) -> bool {
        matches!(self, Self::Checked | Self::Approved)
    }
}

impl Task {
    pub fn evidence_at(&self, head: Option<&CommitId>) -> Option<&Evidence> {
        self.evidence.as_ref().filter(|evidence| Some(&evidence.head) == head)
    }

    pub fn has_passed_at(&self, head: Option<&CommitId>) -> bool {
        self.evidence_at(head).is_some_and(|evidence| evidence.rejection.is_none())
    }

    pub fn review_at(&self, head: Option<&CommitId>) -> Option<&Errand> {
        self.review.as_ref().filter(|review| Some(&review.head) == head)
    }

    pub fn rejection_at(&self, head: Option<&CommitId>) -> Option<String> {
        let review = self.review_at(head).and_then(|review| review.end.as_ref());
        let by_reviewer = review.filter(|end| end.judgement == Judgement::Rejected);
        (self.evidence_at(head).and_then(|evidence| evidence.rejection.clone()))
            .or(by_reviewer.map(|end| format!("the reviewer asks for changes: {}", end.summary)))
    }

    pub fn verdict_at(&self, head: Option<&CommitId>) -> Option<Verdict> {
        match (self.has_passed_at(head), self.review_at(head)) {
            _ if self.rejection_at(head).is_some() => Some(Verdict::Rejected),
            (true, Some(_)) => Some(Verdict::Approved),
            (true, None) => Some(Verdict::Checked),
            (false, _) => {
                (self.claimed_at.is_some() || self.evidence.is_some()).then_some(Verdict::Claimed)
            }
        }
    }

    /// A worker can mend a dirty tree without a commit, so a fresh DONE deserves a fresh look.
    pub fn has_unexamined_claim(&self, head: Option<&CommitId>) -> bool {
        self.evidence_at(head).is_none() || self.claimed_at > self.verified_at
    }

    pub fn push_error_at(&self, head: Option<&CommitId>) -> Option<&str> {
        self.last_push.as_ref().filter(|push| Some(&push.head) == head)?.error.as_deref()
    }
}
