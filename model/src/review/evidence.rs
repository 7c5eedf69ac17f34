//! The results of fleet's own checks and pushes. Each result holds for one commit only.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Doubt;
use crate::base::{CommitId, text};

/// The result of verifying one commit of a task.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub head: CommitId,
    /// Why the commit was rejected. `None` means that it passed.
    pub rejection: Option<String>,
    pub checks: Vec<CheckResult>,
    /// Only a commit that has passed has doubts. One that `old_tests` has cleared is not here.
    #[serde(default)]
    pub doubts: Vec<Doubt>,
    /// The base's tests on this commit's code, under strict terms. They should pass.
    #[serde(default)]
    pub old_tests: Option<TestRun>,
    /// This commit's tests on the base's code, if the terms ask for proof. They should fail.
    #[serde(default)]
    pub proof: Option<TestRun>,
}

impl Evidence {
    /// Evidence with no check results and no doubts yet.
    pub fn new(head: CommitId, rejection: Option<String>) -> Self {
        Self {
            head,
            rejection,
            checks: Vec::new(),
            doubts: Vec::new(),
            old_tests: None,
            proof: None,
        }
    }

    /// Says what each further run has shown in the work's favour.
    pub fn assurances(&self) -> Vec<String> {
        let as_wanted = |run: &&TestRun| run.is_as_wanted;
        let old_tests = self.old_tests.as_ref().filter(as_wanted).map(|run| {
            let files = text::some_of(&run.files);
            format!("the checks also pass with these test files as the base has them: {files}")
        });
        let proof = self.proof.as_ref().filter(as_wanted).map(|run| {
            let failures = CheckResult::failures(&run.checks).unwrap_or_default();
            let tests = if run.files.is_empty() { "" } else { "with its tests " };
            format!("proven: {tests}on the base's code, {failures}")
        });
        old_tests.into_iter().chain(proof).collect()
    }
}

/// A run of the checks with one commit's test files on another commit's code.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TestRun {
    /// The test files in which the two commits differ.
    pub files: Vec<String>,
    pub checks: Vec<CheckResult>,
    /// Whether the result speaks for the work. If not, the commit has a doubt that says why.
    pub is_as_wanted: bool,
}

/// The doubts that the user has accepted, for one commit only.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AcceptedDoubts {
    pub head: CommitId,
    pub doubts: Vec<Doubt>,
}

/// The result of running one check command.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckResult {
    /// The command, or for a hidden check its label.
    pub command: String,
    pub outcome: CheckOutcome,
    /// How long the command ran, in milliseconds.
    pub millis: u64,
    /// The file that holds the command's output.
    pub log: PathBuf,
    /// The folder that the command ran in, relative to the repository's root. `None` is the root.
    #[serde(default)]
    pub dir: Option<PathBuf>,
    /// The tracked files that the command changed.
    #[serde(default)]
    pub rewrote: Vec<PathBuf>,
    /// Whether the command failed because a program or module is missing, which suggests missing
    /// set-up.
    #[serde(default)]
    pub lacks_dependency: bool,
    /// Whether the check is hidden, so that its output must stay in its log.
    #[serde(default)]
    pub is_hidden: bool,
}

/// How a check command ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckOutcome {
    /// The exit code as a shell reports it, so a killed command has 128 plus the signal's number.
    Exited(i32),
    TimedOut,
}

impl CheckResult {
    pub fn passed(&self) -> bool {
        self.outcome == CheckOutcome::Exited(0)
    }

    /// Describes the checks that failed. `None` means that all passed.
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
            files => format!(" and rewrote {}", text::some_paths(files)),
        };
        format!("`{}`{place} {outcome}{rewrote}", self.command)
    }
}

/// An attempt to push a task's commit to its remote.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Push {
    pub head: CommitId,
    /// Why the push failed. `None` means that it succeeded.
    pub error: Option<String>,
}

/// How well a task's work is proven at one commit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    /// The worker has said DONE, but fleet has no evidence for this commit.
    Claimed,
    /// Verification has passed.
    Checked,
    /// Verification has passed, and a reviewer has approved.
    Approved,
    /// Verification has failed, or a reviewer has asked for changes.
    Rejected,
}

impl Verdict {
    /// Whether fleet has verified the commit itself, and nobody has rejected it.
    pub fn is_proven(self) -> bool {
        matches!(self, Self::Checked | Self::Approved)
    }
}

/// A check command that both failed and passed on the same commit.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Flake {
    pub command: String,
    pub commit: CommitId,
}
