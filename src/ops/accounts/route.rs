//! Measures each profile's use, and lets the model's routing rules choose one.

use fleet_model::routing::{self, Candidate, Objection, RouteRequest};
use fleet_model::{Agent, Task, TaskId, WorkerStatus};
use jiff::Timestamp;

use super::router::Router;
use crate::error::{Code, Result};
use crate::ledger::Ledger;
use crate::ops::context::Context;
use crate::system::lock::{self, Lock};
use crate::system::time::clock;
use crate::{agents, profiles};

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

/// Hold this from `route` until the choice is in the ledger, so that workers spread.
pub fn lock_routing(ledger: &Ledger) -> Result<Lock> {
    Lock::acquire(&ledger.dir.routing_lock())
}

pub fn choose_route(cx: &Context, router: &Router, checks: &[String]) -> Result<Route> {
    let request = router.request();
    let mut candidates: Vec<_> =
        router.candidates.iter().filter(|it| it.suits(&request)).cloned().collect();
    let counts_workers = candidates.len() > 1 || router.prefers_free;
    measure_use(&cx.ledger, &mut candidates, counts_workers, router.moving)?;
    let is_named = router.asked.profile.is_some();
    let status = |it: &Candidate| ProfileStatus {
        skipped: it.objection(&request).filter(|_| !is_named).map(|why| describe(&why, &request)),
        candidate: it.clone(),
    };
    // The caller's own sign-in is hardly worth a mention where there are profiles.
    let is_notable =
        |it: &&Candidate| it.is_listed || !it.profile.name.is_default() || candidates.len() == 1;
    let considered: Vec<_> = candidates.iter().filter(is_notable).map(status).collect();
    let chosen = match candidates.first().filter(|_| is_named) {
        Some(named) => named,
        None => routing::choose(&candidates, &request)
            .map_err(|reset| router.nothing_left(reset, &considered))?,
    };
    tracing::debug!(
        "chose the profile {} from {} considered",
        chosen.profile.name,
        considered.len()
    );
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
            cx.env(),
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
pub fn preview_routes(cx: &Context, router: &Router, count: usize) -> Result<Vec<Agent>> {
    let (request, env) = (router.request(), cx.env().clone());
    let mut candidates: Vec<_> =
        router.candidates.iter().filter(|it| it.suits(&request)).cloned().collect();
    measure_use(&cx.ledger, &mut candidates, true, None)?;
    if let Err(error) = choose_route(cx, router, &[]) {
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
pub fn list_profiles(cx: &Context) -> Result<(Vec<ProfileStatus>, Vec<String>)> {
    let (config, env) = (cx.users_config()?, cx.env().clone());
    let mut candidates = profiles::named(&config, &env, true).or_else(|error| {
        cx.caller.warn(format!("{error}"));
        profiles::named(&config, &env, false)
    })?;
    for name in config.workers.iter().flatten().filter(|name| !name.is_default()) {
        if !candidates.iter().any(|it| it.profile.name == *name) {
            cx.caller.warn(format!("`workers` lists {name}, which is no profile"));
        }
    }
    let installed = agents::built_in_names()
        .into_iter()
        .filter(|agent| agents::ensure_installed(agent, cx.env()).is_ok());
    candidates.extend(
        installed
            .map(|agent| profiles::callers_own(agent, &config, &env))
            .filter(|it| it.is_listed),
    );
    measure_use(&cx.ledger, &mut candidates, true, None)?;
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

fn measure_use(
    ledger: &Ledger,
    candidates: &mut [Candidate],
    counts_workers: bool,
    except: Option<TaskId>,
) -> Result<()> {
    let tasks = if counts_workers { ledger.tasks(None, false)? } else { Vec::new() };
    let mut workers = Vec::new();
    for task in tasks.iter().filter(|task| Some(task.id) != except) {
        let next =
            candidates.iter().find(|it| task.accounts.handover.as_ref() == Some(&it.profile.name));
        if next.is_some() || occupies_account(ledger, task)? {
            let profile = next.map_or(&task.spec.agent.profile, |it| &it.profile);
            workers.push((profile.account.clone(), !task.is_at_rest()));
        }
    }
    for candidate in candidates {
        let id = &candidate.profile.account;
        candidate.account = ledger.account(id)?.merged(candidate.account.clone());
        let own = workers.iter().filter(|(account, _)| account == id);
        (candidate.live, candidate.busy) =
            (own.clone().count(), own.filter(|(_, is_busy)| *is_busy).count());
    }
    Ok(())
}

/// Mending another repository's task would take locks, so this only looks.
fn occupies_account(ledger: &Ledger, task: &Task) -> Result<bool> {
    let dir = ledger.task_dir(task);
    match task.live_worker() {
        Some(worker) if worker.life == WorkerStatus::Alive => {
            lock::is_held(&dir.worker(worker.id).life_lock())
        }
        _ => Ok(!task.is_at_rest() && lock::is_held(&dir.operation_lock())?),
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
