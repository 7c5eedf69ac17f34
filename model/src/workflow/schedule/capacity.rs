//! Counts what a run's steps leave free on one machine.

use super::{Action, Bounds, Facts, Step};
use crate::base::MachineName;

/// What one machine has free.
pub(super) struct Capacity {
    free_slots: usize,
    /// How many of the free slots new tasks may not take.
    reserved_slots: usize,
    free_check_runs: usize,
    /// How many more workers may be alive, whether at work or idle. This holds new workers back
    /// while the idle workers beyond the bound are being ended, or if they cannot be ended.
    free_workers: usize,
}

impl Capacity {
    pub fn new(steps: &[Step], facts: &Facts, machine: &MachineName, bounds: Bounds) -> Self {
        let count = |holds: &dyn Fn(&Step) -> bool| {
            steps.iter().filter(|step| step.machine == *machine && holds(step)).count()
        };
        let is_merging = |step: &Step| {
            (step.is_under_way && step.action == Action::Merge) || step.task.is_merging()
        };
        // All the tasks that are being merged share one run of the checks, which is on this machine.
        let check_runs = usize::from(machine.is_local() && steps.iter().any(is_merging))
            + count(&|step| step.is_under_way && step.runs_checks() && !is_merging(step));
        let workers = count(&|step| {
            step.has_counted_worker(facts) || (step.is_under_way && step.adds_worker())
        });
        Self {
            free_slots: bounds.slots.saturating_sub(count(&|step| step.holds_slot())),
            reserved_slots: count(&|step| step.reserves_slot()),
            free_check_runs: bounds.check_runs.saturating_sub(check_runs),
            free_workers: bounds.slots.saturating_add(bounds.idle_workers).saturating_sub(workers),
        }
    }

    /// How many more tasks may start.
    pub fn room(&self) -> usize {
        self.free_slots.saturating_sub(self.reserved_slots).min(self.free_workers)
    }

    pub fn take_slot(&mut self, step: &Step) -> Result<(), String> {
        if self.free_slots <= if step.is_new() { self.reserved_slots } else { 0 } {
            return Err("waits for a free slot".into());
        }
        if step.adds_worker() {
            self.free_workers =
                self.free_workers.checked_sub(1).ok_or("waits for an idle worker to end")?;
        }
        self.free_slots -= 1;
        Ok(())
    }

    pub fn take_check_run(&mut self, step: &Step) -> Result<(), String> {
        if step.runs_checks() {
            self.free_check_runs =
                self.free_check_runs.checked_sub(1).ok_or("waits for other checks to end")?;
        }
        Ok(())
    }
}
