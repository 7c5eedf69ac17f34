//! What the user asked for: the task itself, and how a run is to treat it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::accounts::Choices;
use crate::base::{Branch, RunnerKind, TaskName};
use crate::tickets::Ticket;

/// A task as it was asked for, before anything is resolved.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TaskRequest {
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
pub struct RunSettings {
    pub source: TaskSource,
    pub into: Branch,
    pub land: LandBy,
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
pub enum TaskSource {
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
pub enum LandBy {
    #[default]
    Merge,
    Pr,
}

impl TaskSource {
    /// Whether two tasks of one name are the same, even if their plan has moved.
    pub fn is_same_task(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Plan { brief: one, .. }, Self::Plan { brief: other, .. }) => one == other,
            (Self::Ticket(one), Self::Ticket(other)) => {
                (&one.github_repo.slug, one.number) == (&other.github_repo.slug, other.number)
            }
            _ => false,
        }
    }

    /// Whether both come from one plan.
    pub fn is_same_plan(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Plan { file: one, .. }, Self::Plan { file: other, .. }) => one == other,
            (Self::Ticket(one), Self::Ticket(other)) => {
                one.github_repo.slug == other.github_repo.slug
            }
            _ => false,
        }
    }
}

impl RunSettings {
    pub fn new(source: TaskSource, into: Branch) -> Self {
        Self {
            source,
            into,
            land: LandBy::Merge,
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
