//! Chooses the machine for a task that no run is scheduling.

use std::cmp::Reverse;

use fleet_model::{FarKey, MachineName, Placement, RepoPaths, Task};
use uuid::Uuid;

use super::link_status::recently_unreachable;
use super::query::query;
use crate::config::{Access, Config};
use crate::error::Result;
use crate::home;
use crate::ledger::Retired;
use crate::machines::protocol::Query;
use crate::ops::context::Context;

/// The machine for which a request is checked before one of `machines` is chosen: this one if it is among them,
/// since only its agents can be examined from here. Fails if a name is unknown.
pub fn likely_machine(config: &Config, machines: &[MachineName]) -> Result<MachineName> {
    for machine in machines.iter().filter(|machine| !machine.is_local()) {
        config.machine(machine)?;
    }
    let local = machines.iter().find(|machine| machine.is_local());
    Ok(local.or(machines.first()).cloned().unwrap_or_else(MachineName::local))
}

/// The one of `machines` that answers and has the most slots free. If none answers, the error is that of the
/// best.
pub fn choose_machine(
    cx: &Context,
    config: &Config,
    machines: &[MachineName],
) -> Result<MachineName> {
    let mut ranked = machines.to_vec();
    if machines.len() > 1 {
        let tasks = cx.ledger.tasks(None, Retired::Exclude)?;
        let busy: Vec<_> = tasks.iter().filter(|it| is_at_work(it)).map(Task::machine).collect();
        ranked.sort_by_cached_key(|machine| {
            let jobs = config.machines.get(machine).map_or(config.run.jobs(), |it| it.jobs);
            let free = jobs as i64 - busy.iter().filter(|it| *it == machine).count() as i64;
            (recently_unreachable(&cx.ledger.dir, machine), Reverse(free))
        });
    }
    let mut failures = Vec::new();
    for machine in ranked {
        match ensure_answers(cx, config, &machine) {
            Ok(()) => {
                failures.into_iter().for_each(|error| cx.caller.warn(format!("{error}")));
                return Ok(machine);
            }
            Err(error) => failures.push(error),
        }
    }
    failures.into_iter().next().map_or(Ok(MachineName::local()), Err)
}

/// A task under review is left out, because its reviewer is a task too.
fn is_at_work(task: &Task) -> bool {
    !task.is_at_rest() && task.running_helper().is_none()
}

fn ensure_answers(cx: &Context, config: &Config, machine: &MachineName) -> Result<()> {
    if machine.is_local() {
        Ok(())
    } else {
        config.machine(machine).and_then(|_| query(cx, machine, &Query::Ping).map(drop))
    }
}

/// Where a new task of this repository goes on `machine`. `None` for this machine.
pub fn new_placement(
    cx: &Context,
    config: &Config,
    machine: &MachineName,
    repo: &RepoPaths,
) -> Result<Option<Placement>> {
    if machine.is_local() {
        return Ok(None);
    }
    // Two machines may have a repository at the same path, and use the same far account.
    let home_id = cx.ledger.id()?;
    Ok(Some(Placement {
        machine: machine.clone(),
        key: FarKey(Uuid::new_v4().simple().to_string()),
        clone: format!("{}-{}", home::repo_slug(repo), &home_id[..8]),
        is_pod: matches!(config.machine(machine)?.access, Access::Kubernetes(_)),
    }))
}
