//! Moves a task to another profile. The old worker has ended before the new one starts.

use crate::log;
use fleet_model::{Agent, Choices, Event, ProfileName, Task};

use super::resume::{Resumed, ensure_worker, look_for_receipt, why_unreachable};
use super::settle::end_worker;
use crate::error::Result;
use crate::ops::accounts::{self, Router};
use crate::ops::context::{Context, View, refuse, view_of};
use crate::ops::recovery::lock_task;
use crate::system::lock::Lock;
use crate::{agents, profiles};

pub fn handover(
    cx: &Context,
    task: &Task,
    agent: Option<String>,
    profile: Option<ProfileName>,
) -> Result<(View, Option<Resumed>)> {
    let (task, lock) = lock_task(cx, task.id)?;
    if let Some(reason) = why_unreachable(&task) {
        return Ok((refuse(cx, task, reason)?, None));
    }
    let config = cx.users_config()?;
    let router = if agent.is_none() && profile.is_none() {
        Router::for_handover(config, &task, cx.env())?
    } else {
        let stays = profile
            .as_ref()
            .filter(|name| name.is_default())
            .map(|_| task.spec.agent.name().into());
        let mut router = Router::new(
            config,
            &Choices { agent: agent.or(stays), profile, ..Choices::default() },
            cx.env(),
        )?;
        let Choices { agent, profile, .. } = router.asked;
        router.asked = Choices {
            profile,
            agent: agent.clone(),
            ..task.spec.asked.for_agent(&agent.unwrap_or_default())
        };
        router.candidates.retain(|it| it.profile != task.spec.agent.profile);
        if router.candidates.is_empty() {
            let reason = format!("it is on the profile {} already", task.spec.agent.profile.name);
            return Ok((refuse(cx, task, reason)?, None));
        }
        router
    };
    let (task, successor) = begin_handover(cx, &task, router).inspect_err(
        |error| tracing::warn!(task = %task.name(), "cannot hand over: {}", log::describe(error)),
    )?;
    match end_worker(cx, task, true, &lock)? {
        (task, Some(reason)) => {
            tracing::warn!(task = %task.name(), "the hand-over is called off, since {reason}");
            Ok((refuse(cx, cx.ledger.record(task.id, Event::HandoverUndone)?, reason)?, None))
        }
        (task, None) => {
            let (task, resumed) = finish_handover(cx, task, successor, true, &lock)?;
            Ok((view_of(cx, task)?, resumed))
        }
    }
}

/// Chooses a profile whose secrets can be had, and records the intent. Nothing has ended yet.
pub(super) fn begin_handover(
    cx: &Context,
    task: &Task,
    mut router: Router,
) -> Result<(Task, Agent)> {
    let mut proven = Vec::new();
    loop {
        let routing = accounts::lock_routing(&cx.ledger)?;
        let route = accounts::choose_route(cx, &router, &task.spec.check_commands())?;
        let profile = &route.agent.profile;
        if proven.contains(&profile.name) {
            tracing::info!(task = %task.name(), "handing over from {} to {}", task.spec.agent.profile.name, profile.name);
            route.warning.iter().for_each(|warning| cx.caller.warn(format!("{warning}")));
            return Ok((
                cx.ledger.record(task.id, Event::HandingOver(profile.name.clone()))?,
                route.agent,
            ));
        }
        // A secret's command may take its time.
        drop(routing);
        match profiles::sign_in(profile, &router.config, cx.env()) {
            Ok(_) => proven.push(profile.name.clone()),
            Err(error) if router.asked.profile.is_some() => return Err(error),
            Err(error) => {
                tracing::warn!(task = %task.name(), "passing over a profile: {}", log::describe(&error));
                let failed = router.candidates.iter_mut().filter(|it| it.profile == *profile);
                failed.for_each(|it| it.fault = Some(error.message.clone()));
            }
        }
    }
}

/// Starts the successor of a worker that has ended.
pub(super) fn finish_handover(
    cx: &Context,
    task: Task,
    successor: Agent,
    may_carry: bool,
    lock: &Lock,
) -> Result<(Task, Option<Resumed>)> {
    let (id, name) = (task.id, task.name().clone());
    let start = || {
        let task = look_for_receipt(&cx.ledger, task)?;
        let old = task
            .session
            .conversation
            .as_ref()
            .filter(|_| may_carry && task.spec.agent.name() == successor.name());
        let conversation = old.and_then(|old| {
            let carried = agents::carry(old, &successor.profile, cx.env());
            carried.inspect_err(|error| cx.caller.warn(format!("{error}"))).ok()
        });
        let task =
            cx.ledger.record(id, Event::Reassigned { agent: Box::new(successor), conversation })?;
        ensure_worker(cx, task, false, lock)
    };
    start().or_else(|error| {
tracing::warn!(task = %name, "the hand-over failed after the old worker had ended: {}", log::describe(&error));
cx.ledger.record(id, Event::HandoverUndone).and(Err(error)) })
}
