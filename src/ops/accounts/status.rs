//! Measures how much each profile is used, and says why routing would pass a profile over.

use fleet_model::routing::{Candidate, Objection, RouteRequest};
use fleet_model::{Task, TaskId, WorkerStatus};
use jiff::Timestamp;

use crate::config::Config;
use crate::error::Result;
use crate::ledger::{Ledger, Retired};
use crate::ops::context::{Caller, Context};
use crate::profiles;
use crate::system::lock;
use crate::system::time::weekday_and_time;

/// A profile as routing sees it now.
pub struct ProfileStatus {
    pub candidate: Candidate,
    /// Why routing avoids this profile. `None` if there is no objection.
    pub skipped: Option<String>,
}

impl ProfileStatus {
    pub(super) fn new(
        candidate: &Candidate,
        objection: Option<Objection>,
        request: &RouteRequest,
    ) -> Self {
        Self { candidate: candidate.clone(), skipped: objection.map(|why| describe(&why, request)) }
    }
}

/// Returns the status of every profile, and the user's routing rules in words.
pub fn list_profiles(cx: &Context) -> Result<(Vec<ProfileStatus>, Vec<String>)> {
    let config = cx.users_config()?;
    let mut candidates = all_candidates(&cx.caller, &config)?;
    count_workers(&cx.ledger, &mut candidates, None)?;
    add_recorded_use(&cx.ledger, &mut candidates)?;
    let request = RouteRequest {
        builder_profile: None,
        agent: "",
        allows_other_agent: true,
        model: None,
        prefers_free: false,
        max_usage: config.max_usage(),
        now: Timestamp::now(),
    };
    let has_alternative = |candidate: &Candidate| {
        candidates.iter().any(|other| {
            other.profile.agent == candidate.profile.agent && other.objection(&request).is_none()
        })
    };
    let status_of = |candidate: &Candidate| {
        // The main agent's account is avoided only if the same agent has a better profile.
        let objection = candidate
            .objection(&request)
            .filter(|why| *why != Objection::MainAgents || has_alternative(candidate));
        ProfileStatus::new(candidate, objection, &request)
    };
    Ok((candidates.iter().map(status_of).collect(), config.routing().into()))
}

/// The named profiles, and the caller's own sign-in for each installed agent if workers may use it.
fn all_candidates(caller: &Caller, config: &Config) -> Result<Vec<Candidate>> {
    let env = &caller.env;
    // If clausona, the account switcher, cannot list its profiles, the others are still shown.
    let mut candidates = profiles::list_named(config, env, true).or_else(|error| {
        caller.warn(error.to_string());
        profiles::list_named(config, env, false)
    })?;
    for name in config.workers.iter().flatten().filter(|name| !name.is_default()) {
        if !candidates.iter().any(|candidate| candidate.profile.name == *name) {
            caller.warn(format!("`workers` lists {name}, which is no profile"));
        }
    }
    let own_sign_ins = super::releases::installed_agents(&caller.home()?.state, env)
        .into_iter()
        .map(|agent| profiles::default_profile(agent, config, env));
    let described = config.agents.iter().filter(|(_, definition)| definition.is_described());
    let own_sign_ins = own_sign_ins
        .filter(|it| !config.agents.contains_key(&it.profile.agent))
        .chain(described.map(|(agent, _)| profiles::default_profile(agent, config, env)));
    candidates.extend(own_sign_ins.filter(|candidate| candidate.is_listed));
    Ok(candidates)
}

/// Adds to each candidate the usage and limits that the ledger has recorded for its account.
pub(super) fn add_recorded_use(ledger: &Ledger, candidates: &mut [Candidate]) -> Result<()> {
    for candidate in candidates {
        let recorded = ledger.account(&candidate.profile.account)?;
        candidate.account = recorded.merged(candidate.account.clone());
    }
    Ok(())
}

/// Sets each candidate's `live` and `busy` from the tasks of every repository, apart from `except`.
pub(super) fn count_workers(
    ledger: &Ledger,
    candidates: &mut [Candidate],
    except: Option<TaskId>,
) -> Result<()> {
    let mut workers = Vec::new();
    for task in ledger.tasks(None, Retired::Exclude)?.iter().filter(|task| Some(task.id) != except)
    {
        // A task that is being handed over counts against the account that it is moving to.
        let destination = candidates
            .iter()
            .find(|candidate| task.accounts.handover.as_ref() == Some(&candidate.profile.name));
        if destination.is_some() || occupies_account(ledger, task)? {
            let profile = destination.map_or(&task.spec.agent.profile, |next| &next.profile);
            let is_busy = !task.is_at_rest();
            workers.push((profile.account.clone(), is_busy));
        }
    }
    for candidate in candidates {
        let own = workers.iter().filter(|(account, _)| *account == candidate.profile.account);
        candidate.live = own.clone().count();
        candidate.busy = own.filter(|(_, is_busy)| *is_busy).count();
    }
    Ok(())
}

/// Whether the task has a living worker, or a living process is starting a worker for it.
///
/// The ledger may still show a worker that has died. Recovering another repository's task would
/// take its locks, so this only tests whether the locks are held.
fn occupies_account(ledger: &Ledger, task: &Task) -> Result<bool> {
    let dir = ledger.task_dir(task);
    match task.live_worker() {
        Some(worker) if worker.status == WorkerStatus::Alive => {
            lock::is_held(&dir.worker(worker.id).life_lock())
        }
        _ => Ok(!task.is_at_rest() && lock::is_held(&dir.operation_lock())?),
    }
}

/// Puts an objection into words, as a clause in which "it" is the profile.
pub(super) fn describe(objection: &Objection, request: &RouteRequest) -> String {
    match objection {
        Objection::NotListed => "`workers` does not list it".into(),
        Objection::Faulty(reason) | Objection::Doubtful(reason) => reason.clone(),
        Objection::Limited(until) => format!("it is limited until {}", weekday_and_time(*until)),
        Objection::PastMaxUsage(used) => {
            format!("it is at {used:.0}%, and max_usage is {:.0}%", request.max_usage)
        }
        Objection::MainAgents => "it is the main agent's own".into(),
    }
}
