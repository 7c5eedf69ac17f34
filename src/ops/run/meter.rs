//! Measures the time, tokens and repairs that a run has used.

use std::collections::HashSet;
use std::time::Duration;

use fleet_model::{RunUsage, Task, TaskId};
use jiff::Timestamp;

use crate::error::Result;
use crate::ledger::Ledger;

/// Follows a run's tasks, and their reviewers and planners, from the start of the run.
pub(super) struct RunMeter {
    /// A time of day, so that the time in which a laptop sleeps counts too.
    started_at: Timestamp,
    pub usage: RunUsage,
    seen_helpers: HashSet<TaskId>,
    /// The helpers that are not retired, and so may still use tokens.
    open_helpers: Vec<TaskId>,
}

impl RunMeter {
    /// Starts to measure. What `tasks` have used until now is left out.
    pub fn start(ledger: &Ledger, tasks: &[Task]) -> Result<Self> {
        let mut meter = Self {
            started_at: Timestamp::now(),
            usage: RunUsage::default(),
            seen_helpers: HashSet::new(),
            open_helpers: Vec::new(),
        };
        meter.update(ledger, &Vec::from_iter(tasks))?;
        meter.usage.start_counting();
        Ok(meter)
    }

    pub fn update(&mut self, ledger: &Ledger, tasks: &[&Task]) -> Result<()> {
        for task in tasks {
            self.usage.update(task);
            let helper = task.helpers.latest.as_ref().map(|job| job.helper);
            self.open_helpers.extend(helper.filter(|id| self.seen_helpers.insert(*id)));
        }
        for id in std::mem::take(&mut self.open_helpers) {
            let Some(helper) = ledger.try_task(id)? else { continue };
            self.usage.update(&helper);
            if helper.retirement().is_none() {
                self.open_helpers.push(id);
            }
        }
        Ok(())
    }

    pub fn elapsed(&self) -> Duration {
        Timestamp::now().duration_since(self.started_at).try_into().unwrap_or_default()
    }
}
