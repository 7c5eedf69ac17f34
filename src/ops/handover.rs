//! Moves a task to another profile. The old worker has ended before the new one starts.

use super::resume::why_unreachable;
use super::routing::Router;
use super::{Fleet, Resumed, View};
use crate::error::Result;
use crate::system::callers_environment;
use crate::system::lock::Lock;
use crate::{agents, profiles};
use fleet_model::{Agent, Choices, Event, ProfileName, Task};

impl Fleet {
    pub fn handover(
        &self,
        task: &Task,
        agent: Option<String>,
        profile: Option<ProfileName>,
    ) -> Result<(View, Option<Resumed>)> {
        let (task, lock) = self.lock_task(task.id)?;
        if let Some(reason) = why_unreachable(&task) {
            return Ok((self.refuse(task, reason)?, None));
        }
        let config = self.users_config()?;
        let router = if agent.is_none() && profile.is_none() {
            Router::for_handover(config, &task)?
        } else {
            let stays = profile
                .as_ref()
                .filter(|name| name.is_default())
                .map(|_| task.spec.agent.name().into());
            let mut router = Router::new(
                config,
                &Choices { agent: agent.or(stays), profile, ..Choices::default() },
            )?;
            let Choices { agent, profile, .. } = router.asked;
            router.asked = Choices {
                profile,
                agent: agent.clone(),
                ..task.spec.asked.for_agent(&agent.unwrap_or_default())
            };
            router.candidates.retain(|it| it.profile != task.spec.agent.profile);
            if router.candidates.is_empty() {
                let reason =
                    format!("it is on the profile {} already", task.spec.agent.profile.name);
                return Ok((self.refuse(task, reason)?, None));
            }
            router
        };
        let (task, successor) = self.begin_handover(&task, router)?;
        match self.end_worker(task, true, &lock)? {
            (task, Some(reason)) => Ok((
                self.refuse(self.ledger.record(task.id, Event::HandoverUndone)?, reason)?,
                None,
            )),
            (task, None) => {
                let (task, resumed) = self.finish_handover(task, successor, true, &lock)?;
                Ok((self.view(task)?, resumed))
            }
        }
    }

    /// Chooses a profile whose secrets can be had, and records the intent. Nothing has ended yet.
    pub(super) fn begin_handover(&self, task: &Task, mut router: Router) -> Result<(Task, Agent)> {
        let mut proven = Vec::new();
        loop {
            let routing = self.lock_routing()?;
            let route = self.route(&router, &task.spec.check_commands())?;
            let profile = &route.agent.profile;
            if proven.contains(&profile.name) {
                route.warning.iter().for_each(|warning| self.say(format!("warning: {warning}")));
                return Ok((
                    self.ledger.record(task.id, Event::HandingOver(profile.name.clone()))?,
                    route.agent,
                ));
            }
            // A secret's command may take its time.
            drop(routing);
            match profiles::sign_in(profile, &router.config, &callers_environment()) {
                Ok(_) => proven.push(profile.name.clone()),
                Err(error) if router.asked.profile.is_some() => return Err(error),
                Err(error) => {
                    let failed = router.candidates.iter_mut().filter(|it| it.profile == *profile);
                    failed.for_each(|it| it.fault = Some(error.message.clone()));
                }
            }
        }
    }

    /// Starts the successor of a worker that has ended.
    pub(super) fn finish_handover(
        &self,
        task: Task,
        successor: Agent,
        may_carry: bool,
        lock: &Lock,
    ) -> Result<(Task, Option<Resumed>)> {
        let id = task.id;
        let start = || {
            let task = self.look_for_receipt(task)?;
            let old = task
                .session
                .conversation
                .as_ref()
                .filter(|_| may_carry && task.spec.agent.name() == successor.name());
            let conversation = old.and_then(|old| {
                let carried = agents::carry(old, &successor.profile, &callers_environment());
                carried.inspect_err(|error| self.say(format!("warning: {error}"))).ok()
            });
            let task = self
                .ledger
                .record(id, Event::Reassigned { agent: Box::new(successor), conversation })?;
            self.ensure_worker(task, false, lock)
        };
        start().or_else(|error| self.ledger.record(id, Event::HandoverUndone).and(Err(error)))
    }
}
