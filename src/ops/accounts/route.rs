//! Chooses the profile for a new worker, by giving the candidates and their present use to the
//! rules in `fleet_model::routing`.

use std::path::{Path, PathBuf};

use fleet_model::routing::{self, Candidate, Objection, RouteRequest};
use fleet_model::{Agent, Choices, Profile, Spec};

use super::router::Router;
use super::status::{ProfileStatus, add_recorded_use, count_workers, describe};
use crate::agents;
use crate::error::{Code, Result};
use crate::ledger::Ledger;
use crate::ops::context::Context;
use crate::system::lock::Lock;

/// The result of routing: the profile that was chosen, and what the user should know about it.
pub struct Route {
    /// The agent's launch settings, resolved for the chosen profile.
    pub agent: Agent,
    /// Whether a worker is busy on the chosen account. Workers are counted only if there is a
    /// choice of profiles or the router prefers a free profile; otherwise this is false.
    pub is_in_use: bool,
    /// A drawback of the chosen profile, such as being close to its usage limit.
    pub warning: Option<String>,
    /// The profiles that were considered, each with any reason to pass it over.
    pub considered: Vec<ProfileStatus>,
}

/// Chooses a profile from the router's candidates. A profile that the user named is always chosen,
/// with a warning if it has a problem. `checks` are the task's check commands.
pub fn choose_route(cx: &Context, router: &Router, checks: &[String]) -> Result<Route> {
    if !router.machine.is_local() {
        let agent = Agent::unresolved(&router.asked);
        return Ok(Route { agent, is_in_use: false, warning: None, considered: Vec::new() });
    }
    let request = router.request();
    let mut candidates = router.suitable_candidates(&request);
    // Counting workers reads every task on the machine, so it is skipped where it cannot matter.
    if candidates.len() > 1 || router.prefers_free {
        count_workers(&cx.ledger, &mut candidates, router.moving)?;
    }
    add_recorded_use(&cx.ledger, &mut candidates)?;
    let considered = statuses_to_show(router, &candidates, &request);
    let chosen = match candidates.first() {
        Some(named) if router.names_a_profile() => named,
        _ => routing::choose(&candidates, &request)
            .map_err(|reset| router.no_profile_error(reset, &considered))?,
    };
    let name = &chosen.profile.name;
    tracing::debug!("chose the profile {name} from {} considered", considered.len());
    Ok(Route {
        agent: agent_on(cx, router, &chosen.profile, checks)?,
        is_in_use: chosen.busy > 0,
        warning: drawback_to_mention(router, chosen, &request)
            .map(|why| format!("using the profile {name}, though {}", describe(&why, &request))),
        considered,
    })
}

/// Says where the limits of `agent` differ from those that `--unattended` promises, if it works on
/// the task `spec`. Empty for an agent that is attended.
pub fn sandbox_warnings(cx: &Context, spec: &Spec, agent: &Agent) -> Result<Vec<String>> {
    // A far machine says this itself, when it starts the worker.
    if spec.placement.is_some() || agent.is_unresolved() {
        return Ok(Vec::new());
    }
    agents::sandbox_warnings(agent, &project_folders(cx, spec.dir.as_deref()), cx.env())
}

/// Returns the agent of a task that has started, in unattended form and on the same profile.
pub fn unattended_agent(cx: &Context, spec: &Spec) -> Result<Agent> {
    let asked = Choices { unattended: Some(true), ..spec.asked.clone() };
    let project = project_folders(cx, spec.dir.as_deref());
    let (profile, checks) = (&spec.agent.profile, spec.check_commands());
    agents::on_profile(&asked, profile, &cx.users_config()?, &checks, &project, cx.env())
}

fn agent_on(cx: &Context, router: &Router, profile: &Profile, checks: &[String]) -> Result<Agent> {
    let project = project_folders(cx, router.dir.as_deref());
    agents::on_profile(&router.asked, profile, &router.config, checks, &project, cx.env())
}

/// The folders of the user's checkout that may hold an agent's settings for a task in `dir`, the
/// nearest first. Outside a repository, that is the caller's folder.
fn project_folders(cx: &Context, dir: Option<&Path>) -> Vec<PathBuf> {
    let top = cx.users_checkout().map_or(&cx.caller.folder, |checkout| &checkout.top);
    dir.map(|dir| top.join(dir)).into_iter().chain([top.clone()]).collect()
}

/// Takes the machine's routing lock. Hold it from `choose_route` until the choice is in the ledger,
/// so that workers that start together count each other and spread over the accounts.
pub fn lock_routing(ledger: &Ledger) -> Result<Lock> {
    Lock::acquire(&ledger.dir.routing_lock())
}

/// The agents that the next `count` workers would get if no worker ended meanwhile. If every
/// account is at its usage limit, the preview ignores the limits instead of failing.
pub fn preview_routes(cx: &Context, router: &Router, count: usize) -> Result<Vec<Agent>> {
    if !router.machine.is_local() {
        return Ok(vec![Agent::unresolved(&router.asked); count]);
    }
    let request = router.request();
    let mut candidates = router.suitable_candidates(&request);
    count_workers(&cx.ledger, &mut candidates, None)?;
    add_recorded_use(&cx.ledger, &mut candidates)?;
    if let Err(error) = choose_route(cx, router, &[]) {
        if error.code != Code::NoQuota {
            return Err(error);
        }
        for candidate in &mut candidates {
            candidate.account = Default::default();
        }
    }
    let mut agents: Vec<Agent> = Vec::new();
    for _ in 0..count {
        let profile =
            routing::choose(&candidates, &request).unwrap_or(&candidates[0]).profile.clone();
        for candidate in &mut candidates {
            if candidate.profile.account == profile.account {
                candidate.live += 1;
            }
        }
        agents.push(match agents.iter().find(|known| known.profile == profile) {
            Some(known) => known.clone(),
            None => agent_on(cx, router, &profile, &[])?,
        });
    }
    Ok(agents)
}

/// The candidates as the user is shown them. The caller's own sign-in is left out if it is not
/// listed for workers and there are other candidates.
fn statuses_to_show(
    router: &Router,
    candidates: &[Candidate],
    request: &RouteRequest,
) -> Vec<ProfileStatus> {
    let mut statuses = Vec::new();
    for candidate in candidates {
        if candidate.is_listed || !candidate.profile.name.is_default() || candidates.len() == 1 {
            let objection =
                if router.names_a_profile() { None } else { candidate.objection(request) };
            statuses.push(ProfileStatus::new(candidate, objection, request));
        }
    }
    statuses
}

/// The problem with the chosen profile that deserves a warning, if there is any.
fn drawback_to_mention(
    router: &Router,
    chosen: &Candidate,
    request: &RouteRequest,
) -> Option<Objection> {
    let risk = chosen.risk(request);
    if !router.names_a_profile() {
        // Routing picks the main agent's account only if no other is better, which is ordinary.
        return risk.filter(|risk| *risk != Objection::MainAgents);
    }
    if risk.is_none() && router.config.workers.is_some() {
        // The only objection left is that the `workers` setting does not list the profile.
        return chosen.objection(request);
    }
    risk
}
