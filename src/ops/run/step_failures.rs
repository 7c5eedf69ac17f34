//! Records the steps that the driver has tried in vain, so that `status` shows them and the user is notified.

use fleet_model::{Event, Task};

use super::attempts::Attempts;
use super::next::NextAction;
use crate::error::Result;
use crate::ledger::Ledger;

/// Records the failure of each step that has used up its tries and now waits for the user. A goal
/// reports its own failures to its advisor.
pub(super) fn record(ledger: &Ledger, attempts: &Attempts, decisions: &[NextAction]) -> Result<()> {
    for next in decisions {
        let task = &next.view.task;
        if let Some(reason) = attempts.why_used_up(task.id, &next.action)
            && task.run.step_failure.is_none()
            && task.retirement().is_none()
            && !task.belongs_to_goal()
            && next.need().is_some()
        {
            // If the task has changed since it was read, the next pass decides again.
            ledger.update(task.id, |now| {
                Ok(Vec::from_iter((now == task).then_some(Event::StepFailed(reason))))
            })?;
        }
    }
    Ok(())
}

/// Forgets the task's failed step, if it has one.
pub(super) fn reset(ledger: &Ledger, task: &Task) -> Result<()> {
    if task.run.step_failure.is_some() {
        ledger.update(task.id, |now| {
            Ok(Vec::from_iter(now.run.step_failure.as_ref().map(|_| Event::StepReset)))
        })?;
    }
    Ok(())
}
