//! Gathers what is known of each profile, and lets `model::routing` choose.

use jiff::Timestamp;

use super::Fleet;
use crate::config::Config;
use crate::error::{Code, Error, Result};
use crate::system::lock::{self, Lock};
use crate::system::time::clock;
use crate::system::{Environment, callers_environment};
use crate::{agents, profiles};
use fleet_model::routing::{self, Candidate, Objection, RouteRequest};
use fleet_model::{Agent, Choices, ProfileName, Spec, Task, TaskId, WorkerStatus};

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

pub struct Route {
    pub agent: Agent,
    pub is_in_use: bool,
    pub warning: Option<String>,
    pub considered: Vec<ProfileStatus>,
}

/// A profile as routing sees it now.
pub struct ProfileStatus {
    pub candidate: Candidate,
    pub skipped: Option<String>,
}

impl Router {
    pub fn new(config: Config, asked: &Choices) -> Result<Self> {
        let env = callers_environment();
        let is_foreign =
            |name: &ProfileName| !name.is_default() && !config.profiles.contains_key(name);
        let with_clausona = match &asked.profile {
            Some(name) => is_foreign(name),
            None => config.workers.iter().flatten().any(is_foreign),
        };
        let mut candidates = profiles::named(&config, &env, with_clausona)?;
        let agent = match &asked.profile {
            Some(name) => agent_of_named(name, asked, &candidates, &config, &env)?,
            None => agent_to_route(asked, &candidates, &config, &env)?,
        };
        if !candidates.iter().any(|it| it.profile.name.is_default() && it.profile.agent == agent) {
            candidates.push(profiles::callers_own(&agent, &config, &env));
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
    pub fn for_handover(config: Config, task: &Task) -> Result<Self> {
        let from = &task.spec.agent;
        let asked = Choices {
            agent: Some(from.name().into()),
            profile: None,
            ..task.spec.asked.for_agent(from.name())
        };
        let mut router = Self::new(config, &asked)?;
        router.candidates.retain(|it| it.profile.account != from.profile.account);
        Ok(Self { or_another: from.kind.is_built_in(), moving: Some(task.id), ..router })
    }

    /// Unless told otherwise, the builder's agent reviews, in the builder's permission mode.
    pub fn for_review(config: Config, builder: &Spec, asked: &Choices) -> Result<Self> {
        let is_open = asked.agent.is_none() && asked.profile.is_none();
        let or_another = is_open && config.reviewer.is_none() && builder.agent.kind.is_built_in();
        let usual = config.reviewer.clone().unwrap_or_else(|| builder.agent.name().into());
        let agent = asked.agent.clone().or(is_open.then_some(usual));
        let mut router = Self::new(config, &Choices { agent, ..asked.clone() })?;
        let builders = builder.asked.for_agent(router.request().agent);
        router.asked.permission_mode = router.asked.permission_mode.or(builders.permission_mode);
        Ok(Self { or_another, builders: Some(builder.agent.profile.name.clone()), ..router })
    }

    fn request(&self) -> RouteRequest<'_> {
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

    fn nothing_left(&self, reset: Option<Timestamp>, considered: &[ProfileStatus]) -> Error {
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

impl Fleet {
    /// Hold this from `route` until the choice is in the ledger, so that workers spread.
    pub(super) fn lock_routing(&self) -> Result<Lock> {
        Lock::acquire(&self.ledger.dir.routing_lock())
    }

    pub(super) fn route(&self, router: &Router, checks: &[String]) -> Result<Route> {
        let request = router.request();
        let mut candidates: Vec<_> =
            router.candidates.iter().filter(|it| it.suits(&request)).cloned().collect();
        let counts_workers = candidates.len() > 1 || router.prefers_free;
        self.measure(&mut candidates, counts_workers, router.moving)?;
        let is_named = router.asked.profile.is_some();
        let status = |it: &Candidate| ProfileStatus {
            skipped: it
                .objection(&request)
                .filter(|_| !is_named)
                .map(|why| describe(&why, &request)),
            candidate: it.clone(),
        };
        // The caller's own sign-in is hardly worth a mention where there are profiles.
        let is_notable = |it: &&Candidate| {
            it.is_listed || !it.profile.name.is_default() || candidates.len() == 1
        };
        let considered: Vec<_> = candidates.iter().filter(is_notable).map(status).collect();
        let chosen = match candidates.first().filter(|_| is_named) {
            Some(named) => named,
            None => routing::choose(&candidates, &request)
                .map_err(|reset| router.nothing_left(reset, &considered))?,
        };
        let risk = match (is_named, chosen.risk(&request)) {
            (true, None) if router.config.workers.is_some() => chosen.objection(&request),
            (false, Some(Objection::MainAgents)) => None,
            (_, risk) => risk,
        };
        Ok(Route {
            agent: agents::on_profile(
                &router.asked,
                &chosen.profile,
                &router.config,
                checks,
                &callers_environment(),
            )?,
            is_in_use: chosen.busy > 0,
            warning: risk.map(|why| {
                format!(
                    "using the profile {}, though {}",
                    chosen.profile.name,
                    describe(&why, &request)
                )
            }),
            considered,
        })
    }

    /// What the next `count` workers would get if none ended meanwhile. A limit is no error here.
    pub(super) fn preview_routes(&self, router: &Router, count: usize) -> Result<Vec<Agent>> {
        let (request, env) = (router.request(), callers_environment());
        let mut candidates: Vec<_> =
            router.candidates.iter().filter(|it| it.suits(&request)).cloned().collect();
        self.measure(&mut candidates, true, None)?;
        if let Err(error) = self.route(router, &[]) {
            if error.code != Code::NoQuota {
                return Err(error);
            }
            candidates.iter_mut().for_each(|it| it.account = Default::default());
        }
        let mut agents: Vec<Agent> = Vec::new();
        for _ in 0..count {
            let profile =
                routing::choose(&candidates, &request).unwrap_or(&candidates[0]).profile.clone();
            candidates
                .iter_mut()
                .filter(|it| it.profile.account == profile.account)
                .for_each(|it| it.live += 1);
            agents.push(match agents.iter().find(|known| known.profile == profile) {
                Some(known) => known.clone(),
                None => agents::on_profile(&router.asked, &profile, &router.config, &[], &env)?,
            });
        }
        Ok(agents)
    }

    /// Every profile, and the user's rules in words.
    pub fn list_profiles(&self) -> Result<(Vec<ProfileStatus>, Vec<String>)> {
        let (config, env) = (self.users_config()?, callers_environment());
        let mut candidates = profiles::named(&config, &env, true).or_else(|error| {
            self.say(format!("warning: {error}"));
            profiles::named(&config, &env, false)
        })?;
        for name in config.workers.iter().flatten().filter(|name| !name.is_default()) {
            if !candidates.iter().any(|it| it.profile.name == *name) {
                self.say(format!("warning: `workers` lists {name}, which is no profile"));
            }
        }
        let installed =
            agents::BUILT_IN.into_iter().filter(|agent| agents::ensure_installed(agent).is_ok());
        candidates.extend(
            installed
                .map(|agent| profiles::callers_own(agent, &config, &env))
                .filter(|it| it.is_listed),
        );
        self.measure(&mut candidates, true, None)?;
        let (max_usage, now) = (config.max_usage(), Timestamp::now());
        let request = RouteRequest {
            builders: None,
            agent: "",
            or_another: true,
            model: None,
            prefers_free: false,
            max_usage,
            now,
        };
        let has_rival = |it: &Candidate| {
            candidates.iter().any(|other| {
                other.profile.agent == it.profile.agent && other.objection(&request).is_none()
            })
        };
        let status = |it: &Candidate| {
            let objection =
                it.objection(&request).filter(|why| *why != Objection::MainAgents || has_rival(it));
            ProfileStatus {
                skipped: objection.map(|why| describe(&why, &request)),
                candidate: it.clone(),
            }
        };
        Ok((candidates.iter().map(status).collect(), config.routing().into()))
    }

    fn measure(
        &self,
        candidates: &mut [Candidate],
        counts_workers: bool,
        except: Option<TaskId>,
    ) -> Result<()> {
        let tasks = if counts_workers { self.ledger.tasks(None, false)? } else { Vec::new() };
        let mut workers = Vec::new();
        for task in tasks.iter().filter(|task| Some(task.id) != except) {
            let next = candidates
                .iter()
                .find(|it| task.accounts.handover.as_ref() == Some(&it.profile.name));
            if next.is_some() || self.occupies_account(task)? {
                let profile = next.map_or(&task.spec.agent.profile, |it| &it.profile);
                workers.push((profile.account.clone(), !task.is_at_rest()));
            }
        }
        for candidate in candidates {
            let id = &candidate.profile.account;
            candidate.account = self.ledger.account(id)?.merged(candidate.account.clone());
            let own = workers.iter().filter(|(account, _)| account == id);
            (candidate.live, candidate.busy) =
                (own.clone().count(), own.filter(|(_, is_busy)| *is_busy).count());
        }
        Ok(())
    }

    /// Mending another repository's task would take locks, so this only looks.
    fn occupies_account(&self, task: &Task) -> Result<bool> {
        let dir = self.task_dir(task);
        match task.live_worker() {
            Some(worker) if worker.life == WorkerStatus::Alive => {
                lock::is_held(&dir.worker(worker.id).life_lock())
            }
            _ => Ok(!task.is_at_rest() && lock::is_held(&dir.operation_lock())?),
        }
    }
}

fn describe(objection: &Objection, request: &RouteRequest) -> String {
    match objection {
        Objection::NotListed => "`workers` does not list it".into(),
        Objection::Faulty(fault) => fault.clone(),
        Objection::Limited(until) => format!("it is limited until {}", clock(*until)),
        Objection::PastMaxUsage(used) => {
            format!("it is at {used:.0}%, and max_usage is {:.0}%", request.max_usage)
        }
        Objection::MainAgents => "it is the main agent's own".into(),
    }
}
