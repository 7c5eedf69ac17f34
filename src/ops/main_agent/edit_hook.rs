//! The check behind `delegate_only`, which runs before each of the main agent's edits.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use fleet_model::TaskName;

use crate::error::Result;
use crate::ledger::Retired;
use crate::ops::context::{Caller, Context};
use crate::system::{files, lock};

/// Why an edit is refused.
pub struct RefusedEdit {
    pub checkout: PathBuf,
    /// The tasks that have a live worker.
    pub tasks: BTreeSet<TaskName>,
}

/// Says why the main agent may not edit `file`. `None` if fleet has nothing against the edit.
///
/// The file's own path decides, and not the agent's folder, which changes with each `cd`. Every
/// checkout around the file is tried, since the nearest may be a submodule.
pub fn refuse_edit(caller: &Caller, file: &Path) -> Option<RefusedEdit> {
    let file = files::real_path(&caller.folder.join(file));
    let mut checkouts = file.ancestors().filter(|folder| files::is_present(&folder.join(".git")));
    checkouts.find_map(|checkout| {
        let cx = Context::for_dry_run(Caller { folder: checkout.into(), ..caller.clone() }).ok()?;
        let tasks = is_delegate_only(&cx).then(|| tasks_with_workers(&cx))?.ok()?;
        (!tasks.is_empty()).then(|| RefusedEdit { checkout: checkout.into(), tasks })
    })
}

/// Each file is read by itself, so that a mistake in one does not switch the other's setting off.
fn is_delegate_only(cx: &Context) -> bool {
    cx.users_config().is_ok_and(|config| config.delegate_only)
        || cx.project().is_ok_and(|project| project.delegate_only)
}

/// Goes by the hosts' locks and recovers nothing, because the agent waits for the answer. A reviewer
/// or planner counts for the task that it serves.
fn tasks_with_workers(cx: &Context) -> Result<BTreeSet<TaskName>> {
    let mut names = BTreeSet::new();
    for task in cx.ledger.tasks(Some(cx.scope()?), Retired::Exclude)? {
        if let Some(worker) = task.live_worker().filter(|_| !task.spec.is_headless())
            && lock::is_held(&cx.ledger.task_dir(&task).worker(worker.id).life_lock())?
        {
            let served = task.spec.helper.as_ref().map(|helper| &helper.serves_name);
            names.insert(served.unwrap_or(task.name()).clone());
        }
    }
    Ok(names)
}
