//! Records a task that is to start once other tasks are merged.

use fleet_model::{Event, Spec, Task, TaskRequest};

use super::attachments::attach;
use super::plan::SpawnPlan;
use crate::error::Result;
use crate::ledger::TaskEntry;
use crate::ops::context::Context;
use crate::ops::lookup;

/// The tasks that this one waits for, as they are now. Fails if one of them does not exist.
pub fn tasks_before(cx: &Context, spec: &Spec) -> Result<Vec<Task>> {
    spec.after.iter().map(|name| lookup::find_task(cx, name.as_str())).collect()
}

/// The ref that has the merged work of the tasks that `spec` waits for. `None` if none is merged.
pub(super) fn base_after(cx: &Context, spec: &Spec) -> Result<Option<String>> {
    let landed_in = |task: &Task| match &task.remote.pr_push {
        _ if !task.is_merged() => None,
        Some(push) if task.remote.pr.as_ref().is_some_and(|pr| !pr.is_open()) => {
            Some(push.into.tracking_ref(&push.github_repo.remote))
        }
        _ => Some(task.merging.landing.as_ref()?.into.reference()),
    };
    Ok(tasks_before(cx, spec)?.iter().find_map(landed_in))
}

/// Puts the plan's task in the ledger as planned. Its files are attached now, while they exist.
pub fn record_waiting(cx: &Context, plan: &SpawnPlan, request: TaskRequest) -> Result<Task> {
    let spec = Box::new(Spec { branch: Default::default(), ..plan.spec.clone() });
    let request = Box::new(TaskRequest { dir: spec.dir.clone(), ..request });
    let planned = Event::Planned { spec: spec.clone(), request };
    let ids = cx.ledger.register(vec![(TaskEntry::New(spec), vec![planned])])?;
    let task = cx.ledger.task(ids[0])?;
    attach(&cx.ledger.task_dir(&task), &plan.attachments)?;
    Ok(task)
}
