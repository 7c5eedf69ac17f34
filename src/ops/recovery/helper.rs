//! Removes helpers (reviewers and planners) whose job is over.

use fleet_model::Task;
use jiff::Timestamp;

use super::RetireMode;
use super::retire::mark_retired;
use crate::error::Result;
use crate::ledger::Ledger;
use crate::ops::context::Context;
use crate::ops::worktree;
use crate::system::lock::Lock;
use crate::system::processes;

/// Cleans up after a helper that has been dismissed or has passed its deadline. The helper's host
/// normally does this, but the host may have died or hung. Does nothing to any other task.
pub fn recover_helper(cx: &Context, helper: &Task) -> Result<()> {
    if helper.retirement().is_some() || !helper.is_finished_helper(Timestamp::now()) {
        return Ok(());
    }
    record_missed_deadline(&cx.ledger, helper)?;
    // The link removes a far helper.
    if helper.live_worker().is_none()
        && !helper.is_far()
        && let Some(lock) = Lock::try_acquire(&cx.ledger.task_dir(helper).operation_lock())?
    {
        remove_helper(cx, helper, &lock)?;
    }
    Ok(())
}

/// Records, on the task that a finished helper serves, that the helper missed its deadline. Does
/// nothing if the helper was dismissed, which is the only other way to finish.
pub fn record_missed_deadline(ledger: &Ledger, helper: &Task) -> Result<()> {
    if let Some(assignment) = &helper.spec.helper
        && !helper.helpers.is_dismissed
        && helper.spec.copy_of.is_none()
    {
        ledger.update(assignment.serves, |served| Ok(vec![helper.missed_deadline(served)]))?;
    }
    Ok(())
}

/// Ends a helper's processes, removes its worktree and retires it. Only build output is kept, because a
/// helper's worktree holds no work. `_held` is the helper's operation lock.
pub fn remove_helper(cx: &Context, helper: &Task, _held: &Lock) -> Result<()> {
    if cx.ledger.task(helper.id)?.retirement().is_some() {
        return Ok(());
    }
    processes::end_owned_by(&cx.ledger.task_dir(helper).0);
    worktree::park(cx, &helper.spec.repo, &helper.spec.worktree)?;
    mark_retired(&cx.ledger, helper, RetireMode::IfSafe).map(drop)
}
