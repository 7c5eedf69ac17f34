//! A task's life cycle, from planned to retired.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{RepairBudget, Spec, Task};
use crate::base::{Branch, CommitId, Cursor};

/// Where a task is in its life cycle. Unlike the state, the phase is stored, so that an interrupted
/// spawn or retirement can be recovered.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// The task is in a plan, and has no branch or worktree yet.
    Planned,
    /// The task is being created. No worker has run yet, so the spawn can be undone without loss.
    Spawning,
    /// A worker has started at least once.
    Active,
    /// The worktree is being removed.
    Retiring(Retirement),
    Retired(Retirement),
}

/// What happens to a task's work when its worktree is removed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Retirement {
    /// The task's last commit, if it had any.
    pub head: Option<CommitId>,
    /// The paths in the worktree that move to the archive.
    pub keep: Vec<PathBuf>,
    /// The refs under `refs/fleet/rescue/` that keep work which would otherwise be lost.
    pub rescue_refs: Vec<String>,
    /// Whether the task was retired without the usual conditions, as with `--abandon`.
    pub abandoned: bool,
}

impl Task {
    /// `None` until the task is fully retired.
    pub fn retirement(&self) -> Option<&Retirement> {
        match &self.phase {
            Phase::Retired(retirement) => Some(retirement),
            _ => None,
        }
    }

    /// Whether a run is spawning the task. If that fails, the task goes back to being planned.
    pub fn is_being_started_by_run(&self) -> bool {
        self.phase == Phase::Spawning && self.run.request.is_some() && self.run.settings.is_some()
    }

    /// Replaces the spec of a task that has not started, as when its plan file was edited. A
    /// planner's work for the old spec is discarded.
    pub(super) fn update_plan(&mut self, spec: &Spec, cursor: Cursor) {
        if self.phase != Phase::Planned {
            return;
        }
        self.spec = spec.clone();
        self.run.request = Some(cursor);
        self.last_rest = cursor;
        self.helpers.latest = None;
        self.helpers.draft = None;
    }

    pub(super) fn begin_spawn(&mut self, spec: &Spec, cursor: Cursor) {
        match self.phase {
            Phase::Planned => {
                self.spec = spec.clone();
                self.phase = Phase::Spawning;
                self.begin_job(cursor);
            }
            // A task that was never planned already has this spec, from `Task::new`.
            Phase::Spawning if self.merging.start.is_none() => self.begin_job(cursor),
            _ => {}
        }
    }

    /// Returns a task from a plan to `Planned`. Any other task is deleted by the ledger instead.
    pub(super) fn undo_spawn(&mut self) {
        if self.phase != Phase::Spawning || self.run.request.is_none() {
            return;
        }
        self.phase = Phase::Planned;
        self.session.worker = None;
        self.run.budget = RepairBudget::default();
        self.spec.branch = Branch::default();
        self.spec.worktree = PathBuf::new();
        self.spec.port = None;
        (self.spec.placement, self.far) = Default::default();
    }

    pub(super) fn begin_retiring(&mut self, retirement: &Retirement) {
        if self.live_worker().is_some() {
            return;
        }
        self.accounts.handover = None;
        self.helpers.latest.take_if(|job| job.end.is_none());
        self.phase = Phase::Retiring(retirement.clone());
    }

    pub(super) fn undo_retiring(&mut self) {
        if matches!(self.phase, Phase::Retiring(_)) {
            self.phase = Phase::Active;
        }
    }

    pub(super) fn complete_retiring(&mut self) {
        if let Phase::Retiring(retirement) = &self.phase {
            self.phase = Phase::Retired(retirement.clone());
        }
    }
}
