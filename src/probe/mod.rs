//! `fleet doctor --probe`: finds out what works on the installed release of a built-in agent.
//!
//! The real agent runs under real fleet commands in a [`Sandbox`], with a made-up key, against the
//! scripted model in `model`. `steps` has what is tried.

mod model;
mod steps;

use std::path::PathBuf;

use serde::Serialize;
use strum::IntoEnumIterator;

use self::model::Model;
pub use self::steps::Step;
use self::steps::{Failure, Trial};
use crate::agents::scripted::ScriptedApi;
use crate::agents::{self, AgentAdapter, Release};
use crate::config::agent::Asks;
use crate::error::{Code, Error, Result};
use crate::ops::accounts::releases::{self, ProbeOutcome};
use crate::ops::context::Caller;
use crate::sandbox::Sandbox;

/// The variables that send a program's requests through a proxy.
const PROXY_VARIABLES: [&str; 4] = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"];

/// What a probe found out about one agent.
#[derive(Serialize)]
pub struct Report {
    pub agent: &'static str,
    pub program: PathBuf,
    /// `None` if the version cannot be read, and then the outcome is not remembered.
    pub version: Option<String>,
    #[serde(flatten)]
    pub outcome: ProbeOutcome,
    pub steps: Vec<StepReport>,
    /// What to try, unless everything works.
    pub remedy: Option<String>,
}

#[derive(Serialize)]
pub struct StepReport {
    pub step: Step,
    pub status: Status,
    /// What was seen to work, what went wrong, or why the step was skipped.
    pub detail: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    Ok,
    Failed,
    /// The step builds on another step, which did not work.
    Skipped,
}

/// What a probe tells its caller as it goes.
pub enum Progress<'a> {
    /// The probe of this agent begins. The text is its name, with its version if that is known.
    Began(&'a str),
    Step(&'a StepReport),
    Ended(&'a Report),
}

/// Probes the agent that is named, or else every built-in agent that is installed.
pub fn run(caller: &Caller, named: Option<&str>, show: &dyn Fn(Progress)) -> Result<Vec<Report>> {
    let names = match named {
        Some(name) => vec![name],
        None => releases::installed_agents(&caller.home()?.state, &caller.env),
    };
    let mut reports = Vec::new();
    for name in &names {
        let adapter = agents::built_in(name).ok_or_else(|| {
            Error::new(Code::Usage, format!("{name:?} is not a built-in agent"))
                .hint(format!("use one of {}", agents::built_in_names().join(", ")))
        })?;
        match (adapter.scripted_api(), caller.env.find_program(name)) {
            (Some(api), Some(program)) => {
                let report = probe(caller, adapter, api, program, show)?;
                show(Progress::Ended(&report));
                reports.push(report);
            }
            (None, _) if named.is_some() => {
                return Err(Error::new(
                    Code::Usage,
                    format!("fleet has no scripted model for {name}"),
                ));
            }
            _ => {}
        }
    }
    if reports.is_empty() {
        let problem = format!(
            "there is no {} on PATH to probe",
            named.map_or(agents::native_names().join(" or "), String::from)
        );
        return Err(Error::new(Code::MissingProgram, problem)
            .hint("`fleet doctor` says how to install each agent"));
    }
    Ok(reports)
}

fn probe(
    caller: &Caller,
    adapter: &'static dyn AgentAdapter,
    api: &'static dyn ScriptedApi,
    program: PathBuf,
    show: &dyn Fn(Progress),
) -> Result<Report> {
    let (facts, state) = (adapter.facts(), caller.home()?.state);
    // The guard is dropped last, so Ctrl-C ends the process only after the clean-up.
    let interrupt = caller.cancellation.defer();
    let model = Model::start(api)?;
    let (sandbox, args) = build_sandbox(caller, adapter, api, &model)?;
    let release = Release::installed(facts.name, &sandbox.env);
    show(Progress::Began(&release.as_ref().map_or(facts.name.into(), Release::to_string)));

    let asks = adapter.described().is_none_or(|it| it.asks_by_default() != Asks::Never);
    let trial = Trial {
        agent: facts.name,
        args,
        asks,
        sandbox: &sandbox,
        model: &model,
        interrupt: &interrupt,
    };
    let (steps, outcome) = take_steps(&trial, show)?;
    releases::forget_version(&state, facts.name, &caller.env);
    if let Some(release) = &release {
        releases::record_probe(&state, release, outcome.clone())?;
    }
    let remedy = (outcome != ProbeOutcome::Works).then(|| match release {
        Some(_) => facts.way_to_tested_release(),
        None => format!(
            "if {} is a wrapper or a shim that needs your home folder, put the real program first \
             on PATH for the probe",
            program.display()
        ),
    });
    let version = release.map(|release| release.version);
    Ok(Report { agent: facts.name, program, version, outcome, steps, remedy })
}

/// Builds a sandbox in which the agent has a made-up account on `model`. Returns the agent's arguments too.
fn build_sandbox(
    caller: &Caller,
    adapter: &dyn AgentAdapter,
    api: &dyn ScriptedApi,
    model: &Model,
) -> Result<(Sandbox, Vec<String>)> {
    let mut sandbox = Sandbox::build("probe", &[("README", "A scratch project.\n")], &caller.env)?;
    sandbox.write("config.toml", "notify = 'off'\n")?;
    let (home, url) = (adapter.facts().home, model.url());
    let agent_home = sandbox.home().join("agent");
    let account = api.account(&agent_home, &url);
    for (name, text) in &account.files {
        sandbox.write(agent_home.join(name), text)?;
    }
    home.choose(&agent_home, &mut sandbox.env);
    // The model refuses to act as a proxy, so an agent that honours these reaches no other host.
    let proxies = PROXY_VARIABLES.map(|name| (name.into(), url.clone()));
    let exceptions = ["NO_PROXY", "no_proxy"].map(|name| (name.into(), "127.0.0.1".into()));
    let variables = account.variables.into_iter().chain(proxies).chain(exceptions);
    sandbox.env.extend(variables.map(|(name, value)| (name.into(), value.into())));
    Ok((sandbox, account.args))
}

/// Takes each step whose prerequisite has worked. The first failure decides the outcome.
fn take_steps(trial: &Trial, show: &dyn Fn(Progress)) -> Result<(Vec<StepReport>, ProbeOutcome)> {
    let mut reports: Vec<StepReport> = Vec::new();
    let mut first_failure = None;
    for step in Step::iter().filter(|step| trial.asks || *step != Step::Permission) {
        let unmet = reports.iter().find(|earlier| {
            Some(earlier.step) == step.needs(trial.asks) && earlier.status != Status::Ok
        });
        let (status, detail) = match unmet {
            Some(earlier) => (Status::Skipped, format!("it needs the step {}", earlier.step)),
            None => {
                let result = trial.take(step);
                // Ctrl-C also reaches the step's command, whose failure then says nothing.
                trial.ensure_not_cancelled()?;
                match result {
                    Ok(()) => (Status::Ok, step.description(trial.asks).into()),
                    Err(Failure::Fleet(error)) => return Err(error),
                    Err(Failure::Refused(why)) => {
                        first_failure.get_or_insert(ProbeOutcome::Refused(why.clone()));
                        (Status::Failed, why)
                    }
                    Err(Failure::DoesNotStart(why)) => {
                        first_failure.get_or_insert(ProbeOutcome::DoesNotStart(why.clone()));
                        (Status::Failed, why)
                    }
                    Err(Failure::Unexpected(why)) => {
                        first_failure.get_or_insert(ProbeOutcome::Fails(format!("{step}: {why}")));
                        (Status::Failed, why)
                    }
                }
            }
        };
        let report = StepReport { step, status, detail };
        show(Progress::Step(&report));
        reports.push(report);
    }
    Ok((reports, first_failure.unwrap_or(ProbeOutcome::Works)))
}
