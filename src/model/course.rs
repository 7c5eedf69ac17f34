//! What a run wants of a task, and what the task has spent on getting there.

use std::path::PathBuf;

use fleet_runners::RunnerKind;
use serde::{Deserialize, Serialize};

use super::{Branch, Choices, CommitId, MessageId, TaskName, Ticket};

/// A task as it was asked for, before anything is resolved.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Order {
    pub name: String,
    pub text: String,
    pub choices: Choices,
    pub base: Option<String>,
    pub branch: Option<String>,
    pub checks: Vec<String>,
    pub scope: Vec<String>,
    pub no_commit: bool,
    pub push: bool,
    pub runner: Option<RunnerKind>,
    /// Left out of the JSON when unset, so that a plan keeps the digest that format 1 gave it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dir: Option<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Course {
    pub source: Source,
    pub into: Branch,
    pub land: Land,
    pub squash: bool,
    pub after: Vec<TaskName>,
    /// The length of the longest chain of tasks that waits for this one.
    pub chain: u32,
    pub review: bool,
    pub reviewer: Choices,
    pub solo: bool,
    pub plan_first: bool,
    /// Whether the user named `into`, and so accepts the commits of a task's other base.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_target_named: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Spawned,
    /// The digest of its brief tells the task from a later namesake.
    Plan {
        file: PathBuf,
        brief: String,
    },
    Ticket(Ticket),
    /// It is an implementer.
    Goal,
}

/// How finished work reaches its target.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Land {
    #[default]
    Merge,
    Pr,
}

impl Source {
    /// Whether two tasks of one name are the same, even if their plan has moved.
    pub fn is_same_task(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Plan { brief: one, .. }, Self::Plan { brief: other, .. }) => one == other,
            (Self::Ticket(one), Self::Ticket(other)) => {
                (&one.hub.slug, one.number) == (&other.hub.slug, other.number)
            }
            _ => false,
        }
    }

    /// Whether both come from one plan.
    pub fn is_beside(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Plan { file: one, .. }, Self::Plan { file: other, .. }) => one == other,
            (Self::Ticket(one), Self::Ticket(other)) => one.hub.slug == other.hub.slug,
            _ => false,
        }
    }
}

impl Course {
    pub fn new(source: Source, into: Branch) -> Self {
        Self {
            source,
            into,
            land: Land::Merge,
            squash: false,
            after: Vec::new(),
            chain: 0,
            review: true,
            reviewer: Choices::default(),
            solo: false,
            plan_first: false,
            is_target_named: false,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Repair {
    Reminder,
    Findings,
    Conflict,
    Rebuild,
}

/// What has been used since the task began, or was last retried.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    pub rejections: u32,
    pub conflict: ConflictStage,
    pub reminder: Option<MessageId>,
    /// Workers started since one last ended a turn.
    pub launches: u32,
    pub unclear_reviews: u32,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ConflictStage {
    #[default]
    None,
    InRepair,
    /// The worktree may have been emptied, so nothing in it counts until the new worker is told.
    Clearing,
    Rebuilt,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub reason: String,
    pub is_conflict: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Flake {
    pub command: String,
    pub commit: CommitId,
}
