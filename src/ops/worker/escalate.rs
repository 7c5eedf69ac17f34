//! Gives a task's last repair to the agent and model of another kind of work.

use fleet_model::{Agent, Choices, Event, KindName, MachineName, Spec, Task};

use super::EndWorker;
use super::handover::reassignment;
use super::resume::look_for_receipt;
use super::settle::end_worker;
use crate::config::Config;
use crate::error::{Code, Error, Result};
use crate::ops::accounts::{self, Router};
use crate::ops::context::Context;
use crate::system::lock::Lock;
use crate::{agents, profiles};

/// Ends the task's worker, if its kind escalates to another. Returns the updated task, and the events that make the next
/// worker one of that kind. The caller records them together with the repair.
///
/// If the other kind cannot be used, this only warns, and the present worker makes the repair.
pub fn escalate(cx: &Context, task: Task, lock: &Lock) -> Result<(Task, Vec<Event>)> {
    if task.spec.work_kind.is_none() {
        return Ok((task, Vec::new()));
    }
    let Some(kind) = next_kind(&cx.users_config()?, &task.spec) else {
        return Ok((task, Vec::new()));
    };
    let stay = |task: Task, why: &str| {
        cx.caller
            .warn(format!("{}: its last repair cannot go to the kind {kind}: {why}", task.name()));
        Ok((task, Vec::new()))
    };
    let (asked, agent) = match choose_agent(cx, &task, &task.machine(), &kind) {
        // The user's own flags leave the kind nothing to change.
        Ok((asked, _)) if asked == task.spec.asked => return Ok((task, Vec::new())),
        Ok(chosen) => chosen,
        Err(error) => return stay(task, &error.message),
    };
    let (task, refusal) = end_worker(cx, task, EndWorker::IfIdle, lock)?;
    if let Some(reason) = refusal {
        return stay(task, &reason);
    }
    cx.caller.say(format!("{}: its last repair goes to the kind {kind}", task.name()));
    let task = look_for_receipt(&cx.ledger, task)?;
    let reassigned = reassignment(cx, &task, agent);
    Ok((task, vec![Event::Escalated { kind, asked: Box::new(asked) }, reassigned]))
}

/// Says why the task could not be escalated on `machine`, so that the user hears of it before the run.
/// A usage limit is no such reason, since it may be over by then.
pub fn escalation_warning(
    cx: &Context,
    config: &Config,
    task: &Task,
    machine: &MachineName,
) -> Option<String> {
    let kind = next_kind(config, &task.spec)?;
    let error =
        choose_agent(cx, task, machine, &kind).err().filter(|error| error.code != Code::NoQuota)?;
    Some(format!("a last repair will not go to the kind {kind}: {}", error.message))
}

fn next_kind(config: &Config, spec: &Spec) -> Option<KindName> {
    config.kinds.get(spec.work_kind.as_ref()?.current())?.escalate_to.clone()
}

/// The choices and the agent that the task would have as work of this kind. Fails if that agent cannot be started.
fn choose_agent(
    cx: &Context,
    task: &Task,
    machine: &MachineName,
    kind: &KindName,
) -> Result<(Choices, Agent)> {
    if !machine.is_local() {
        return Err(Error::new(Code::BadInput, format!("a task on {machine} keeps its worker")));
    }
    let spec = &task.spec;
    let own = spec.work_kind.as_ref().map(|kind| kind.own_choices.clone()).unwrap_or_default();
    let own = Choices { unattended: spec.asked.unattended, ..own };
    let router = Router::for_kind(machine, cx.users_config()?, kind, &own, cx.env())?;
    let router = Router { moving: Some(task.id), dir: spec.dir.clone(), ..router };
    let agent = accounts::choose_route(cx, &router, &spec.check_commands())?.agent;
    agents::ensure_pane(&agent)?;
    accounts::releases::ensure_release_starts(cx, &agent)?;
    profiles::environment_for(&agent.profile, &router.config, cx.env())?;
    Ok((router.asked, agent))
}
