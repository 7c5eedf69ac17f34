//! Gathers the profiles that a worker could be given.

use fleet_model::routing::{Candidate, RouteRequest};
use fleet_model::{Choices, ProfileName, Spec, Task, TaskId};
use fleet_process::Environment;
use jiff::Timestamp;

use super::route::ProfileStatus;
use crate::config::Config;
use crate::error::{Code, Error, Result};
use crate::system::time::clock;
use crate::{agents, profiles};

/// The profiles that a worker could get. Finding them may be slow; choosing among them is not.
pub struct Router {
    pub config: Config,
    /// With the agent filled in.
    pub asked: Choices,
    pub candidates: Vec<Candidate>,
    pub or_another: bool,
    pub prefers_free: bool,
    /// The task that is moving, which does not count against itself.
    pub moving: Option<TaskId>,
    /// For a reviewer: the profile that built the work.
    pub builders: Option<ProfileName>,
}

impl Router {
    pub fn new(config: Config, asked: &Choices, env: &Environment) -> Result<Self> {
        let is_foreign =
            |name: &ProfileName| !name.is_default() && !config.profiles.contains_key(name);
        let with_clausona = match &asked.profile {
            Some(name) => is_foreign(name),
            None => config.workers.iter().flatten().any(is_foreign),
        };
        let mut candidates = profiles::named(&config, env, with_clausona)?;
        let agent = match &asked.profile {
            Some(name) => agent_of_named(name, asked, &candidates, &config, env)?,
            None => agent_to_route(asked, &candidates, &config, env)?,
        };
        if !candidates.iter().any(|it| it.profile.name.is_default() && it.profile.agent == agent) {
            candidates.push(profiles::callers_own(&agent, &config, env));
        }
        if let Some(name) = &asked.profile {
            candidates.retain(|it| it.profile.name == *name && it.profile.agent == agent);
        }
        let asked = Choices { agent: Some(agent), ..asked.clone() };
        Ok(Self {
            config,
            asked,
            candidates,
            or_another: false,
            prefers_free: false,
            moving: None,
            builders: None,
        })
    }

    /// For work that has to leave its account.
    pub fn for_handover(config: Config, task: &Task, env: &Environment) -> Result<Self> {
        let from = &task.spec.agent;
        let asked = Choices {
            agent: Some(from.name().into()),
            profile: None,
            ..task.spec.asked.for_agent(from.name())
        };
        let mut router = Self::new(config, &asked, env)?;
        router.candidates.retain(|it| it.profile.account != from.profile.account);
        Ok(Self { or_another: from.kind.is_built_in(), moving: Some(task.id), ..router })
    }

    /// Unless told otherwise, the builder's agent reviews, in the builder's permission mode.
    pub fn for_review(
        config: Config,
        builder: &Spec,
        asked: &Choices,
        env: &Environment,
    ) -> Result<Self> {
        let is_open = asked.agent.is_none() && asked.profile.is_none();
        let or_another = is_open && config.reviewer.is_none() && builder.agent.kind.is_built_in();
        let usual = config.reviewer.clone().unwrap_or_else(|| builder.agent.name().into());
        let agent = asked.agent.clone().or(is_open.then_some(usual));
        let mut router = Self::new(config, &Choices { agent, ..asked.clone() }, env)?;
        let builders = builder.asked.for_agent(router.request().agent);
        router.asked.permission_mode = router.asked.permission_mode.or(builders.permission_mode);
        Ok(Self { or_another, builders: Some(builder.agent.profile.name.clone()), ..router })
    }

    pub(super) fn request(&self) -> RouteRequest<'_> {
        RouteRequest {
            agent: self.asked.agent.as_deref().unwrap_or_default(),
            or_another: self.or_another,
            model: self.asked.model.as_deref(),
            prefers_free: self.prefers_free,
            builders: self.builders.as_ref(),
            max_usage: self.config.max_usage(),
            now: Timestamp::now(),
        }
    }

    pub(super) fn nothing_left(
        &self,
        reset: Option<Timestamp>,
        considered: &[ProfileStatus],
    ) -> Error {
        let agent = self.request().agent;
        let reasons = considered.iter().filter_map(|it| {
            Some(format!("{}: {}", it.candidate.profile.name, it.skipped.as_ref()?))
        });
        let reasons = reasons.collect::<Vec<_>>().join("; ");
        let hint = "see `fleet profiles`; one that is named with --profile is used anyway";
        match reset {
            Some(at) => {
                let message = format!("no account has quota until {} ({reasons})", clock(at));
                Error { resets_at: reset, ..Error::new(Code::NoQuota, message).hint(hint) }
            }
            None if reasons.is_empty() => {
                Error::new(Code::NoProfile, format!("there is no other account for {agent}"))
                    .hint("add one under [profiles] in config.toml")
            }
            None => Error::new(
                Code::NoProfile,
                format!("no profile of {agent} may be used ({reasons})"),
            )
            .hint(hint),
        }
    }
}

fn agent_of_named(
    name: &ProfileName,
    asked: &Choices,
    known: &[Candidate],
    config: &Config,
    env: &Environment,
) -> Result<String> {
    let found = known.iter().find(|it| it.profile.name == *name).map(|it| &it.profile.agent);
    match (found, &asked.agent) {
        (Some(agent), wanted) if wanted.as_ref().is_none_or(|wanted| wanted == agent) => {
            Ok(agent.clone())
        }
        _ if name.is_default() => agents::name_of(asked.agent.as_deref(), config, env),
        (Some(agent), _) => {
            Err(Error::new(Code::Usage, format!("the profile {name} is one of {agent}"))
                .hint("leave out --agent"))
        }
        (None, _) => {
            Err(Error::new(Code::UnknownProfile, format!("there is no profile named {:?}", name.0))
                .hint("`fleet profiles` lists them"))
        }
    }
}

/// If `workers` lists only the other agent's profiles, and no agent is named, those are meant.
fn agent_to_route(
    asked: &Choices,
    known: &[Candidate],
    config: &Config,
    env: &Environment,
) -> Result<String> {
    let usual = agents::name_of(asked.agent.as_deref(), config, env)?;
    let mut listed = known.iter().filter(|it| it.is_listed).map(|it| &it.profile.agent);
    let is_settled = asked.agent.is_some()
        || config.agent.is_some()
        || listed.clone().any(|agent| *agent == usual)
        || profiles::callers_own(&usual, config, env).is_listed;
    Ok(listed.next().filter(|_| !is_settled).cloned().unwrap_or(usual))
}
