//! Removes reviewers and planners whose job is over.

use fleet_model::Task;
use jiff::Timestamp;

use super::retire::mark_retired;
use crate::error::Result;
use crate::ledger::Ledger;
use crate::ops::context::Context;
use crate::ops::worktree;
use crate::system::lock::Lock;
use crate::system::processes;

/// An aide's host does this by itself, unless it has died or hangs.
pub fn recover_helper(cx: &Context, helper: &Task) -> Result<()> {
    if helper.retirement().is_some() || !helper.is_finished_helper(Timestamp::now()) {
        return Ok(());
    }
    enforce_deadline(&cx.ledger, helper)?;
    if helper.live_worker().is_none()
        && let Some(lock) = Lock::try_acquire(&cx.ledger.task_dir(helper).operation_lock())?
    {
        remove_helper(cx, helper, &lock)?;
    }
    Ok(())
}

pub fn enforce_deadline(ledger: &Ledger, helper: &Task) -> Result<()> {
    match &helper.spec.helper {
        Some(terms) if !helper.helpers.is_dismissed => {
            ledger.record(terms.serves, helper.missed_deadline()).map(drop)
        }
        _ => Ok(()),
    }
}

/// Nothing in an aide's checkout is work.
pub fn remove_helper(cx: &Context, helper: &Task, _held: &Lock) -> Result<()> {
    if cx.ledger.task(helper.id)?.retirement().is_some() {
        return Ok(());
    }
    processes::end_owned_by(&cx.ledger.task_dir(helper).0);
    worktree::discard_checkout(cx, &helper.spec.repo, &helper.spec.worktree)?;
    mark_retired(&cx.ledger, helper, false).map(drop)
}
