//! One task of a run, and what its next action takes of the run's bounds.

use super::{Action, Facts};
use crate::base::{MachineName, TaskName};
use crate::task::{RunSettings, State, Task, TaskSource};
use crate::worker::TurnOutcome;

/// A task of a run, with its next action.
pub struct Step<'a> {
    pub task: &'a Task,
    pub action: Action,
    /// Whether the run is already carrying the action out.
    pub is_under_way: bool,
    /// The machine that the task is on. For a task that may start, [`coordinate`] chooses it.
    pub machine: MachineName,
}

impl<'a> Step<'a> {
    pub fn new(task: &'a Task, action: Action, is_under_way: bool) -> Self {
        Self { task, action, is_under_way, machine: task.machine() }
    }

    pub(super) fn settings(&self) -> Option<&RunSettings> {
        self.task.run.settings.as_ref()
    }

    /// The machines to choose from, if the action would start the task.
    pub(super) fn candidates(&self) -> &'a [MachineName] {
        match &self.task.run.settings {
            Some(settings) if self.action == Action::Start => &settings.machines,
            _ => &[],
        }
    }

    pub(super) fn dependencies(&self) -> &[TaskName] {
        self.task.dependencies()
    }

    /// Whether the action would start the task, or restart a parked task.
    pub(super) fn is_new(&self) -> bool {
        matches!(self.action, Action::Start | Action::Draft | Action::Unpark) && !self.is_under_way
    }

    pub(super) fn is_merge(&self) -> bool {
        matches!(self.action, Action::Merge | Action::MergePull)
    }

    /// Whether the step's merge may be tested together with others. A goal's advisor is told of each
    /// implementer's merge in turn, so those are made alone.
    pub(super) fn can_join_batch(&self) -> bool {
        self.action == Action::Merge && !self.task.is_implementer()
    }

    /// Whether the task was spawned by hand. Its dependency is then the task whose branch it
    /// started from, and holds back its merge instead of its start.
    pub(super) fn is_stacked(&self) -> bool {
        self.settings().is_some_and(|settings| settings.source == TaskSource::Spawned)
    }

    pub(super) fn is_solo(&self) -> bool {
        self.settings().is_some_and(|settings| settings.solo)
    }

    /// Whether the task has started, and is still on its way to a merge without a person's help.
    pub(super) fn is_in_flight(&self) -> bool {
        match self.action {
            Action::Wait | Action::AwaitCi => true,
            Action::Settle | Action::Retire | Action::Discard | Action::Post | Action::Goal(_) => {
                false
            }
            _ => self.action.is_actionable() && !self.is_new(),
        }
    }

    pub(super) fn holds_slot(&self) -> bool {
        match self.action {
            Action::Wait => !self.task.is_at_rest(),
            _ => self.is_under_way && self.action.needs_slot(),
        }
    }

    /// Whether a slot is kept from new tasks for this task's reviewer, who would otherwise wait for
    /// a whole other task.
    pub(super) fn reserves_slot(&self) -> bool {
        self.action == Action::Verify && self.task.wants_review()
    }

    pub(super) fn runs_checks(&self) -> bool {
        match self.action {
            Action::Verify => !self.task.spec.checks_with_hidden().is_empty(),
            // A merge also runs the checks of the tasks that were merged before it.
            Action::Merge => true,
            _ => false,
        }
    }

    /// Whether the action adds a worker, or a planner that a worker will follow.
    pub(super) fn adds_worker(&self) -> bool {
        self.action.needs_slot()
            && !matches!(self.action, Action::Review | Action::Pick)
            && self.task.live_worker().is_none()
    }

    pub(super) fn has_idle_worker(&self) -> bool {
        self.task.live_worker().is_some() && !self.task.is_worker_busy()
    }

    pub(super) fn is_settling(&self) -> bool {
        matches!(self.action, Action::Settle | Action::SettleSurplus)
    }

    /// Whether the worker could be ended, and later resumed as if it had only been idle. That takes
    /// a conversation, which a command agent lacks. A person who has interrupted a turn is probably
    /// about to type.
    pub(super) fn has_resumable_worker(&self, facts: &Facts) -> bool {
        let task = self.task;
        self.has_idle_worker()
            && task.has_conversation()
            && task.state() != State::Waiting
            && task.answer().is_ok_and(|end| end.outcome != TurnOutcome::Interrupted)
            && !facts.in_use.contains(task.name())
    }

    /// Whether the task's worker counts against the bounds. A worker that cannot be ended, and that
    /// waits for a person or for a task that may, is left out so that it holds up no other task.
    pub(super) fn has_counted_worker(&self, facts: &Facts) -> bool {
        let waits_for_parent = self.is_merge()
            && self.is_stacked()
            && self.dependencies().iter().any(|name| !facts.merged.contains(name));
        let is_on_its_way = !waits_for_parent
            && (self.action.is_actionable()
                || matches!(self.action, Action::Wait | Action::AwaitCi));
        self.task.live_worker().is_some() && (is_on_its_way || self.has_resumable_worker(facts))
    }

    /// Ranks how likely the work is to be sent back to its worker soon. Zero means that the worker
    /// is not needed for a long time, if at all.
    pub(super) fn chance_of_repair(&self) -> u8 {
        match self.action {
            Action::Repair(_) => 4,
            Action::Verify => 3,
            Action::Review => 2,
            Action::Merge | Action::Ship => 1,
            _ => 0,
        }
    }
}
