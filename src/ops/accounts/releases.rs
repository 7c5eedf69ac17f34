//! Remembers which release each agent's program is, and how each release did in
//! `fleet doctor --probe`. Refuses a release that is known not to start.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use fleet_model::Agent;
use fleet_model::text::digest;
use fleet_process::Environment;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::agents::{self, Release};
use crate::error::{Code, Error, Result};
use crate::home::StateDir;
use crate::ops::context::Context;
use crate::system::files;

const FLEET_VERSION: &str = env!("CARGO_PKG_VERSION");

/// How a release did in a probe.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "outcome", content = "reason")]
pub enum ProbeOutcome {
    Works,
    /// Some step failed, for this reason.
    Fails(String),
    /// The agent exits before it has asked its model anything, for this reason.
    DoesNotStart(String),
    /// `fleet spawn` refuses the release as too old, for this reason.
    Refused(String),
}

#[derive(Serialize, Deserialize)]
struct ProbeRecord {
    /// The version of fleet that ran the probe. Another version may do better or worse.
    fleet: String,
    result: ProbeOutcome,
}

#[derive(Serialize, Deserialize)]
struct ProgramRecord {
    /// Changes whenever the program's file does.
    stamp: String,
    /// `None` if the program's version cannot be read.
    version: Option<String>,
}

/// Fails if the agent's release is known not to start. An unknown release passes.
pub fn ensure_release_starts(cx: &Context, agent: &Agent) -> Result<()> {
    let (state, env) = (&cx.home.state, cx.env());
    if release_of(state, agent, env).is_none_or(|release| refusal(state, &release).is_none()) {
        return Ok(());
    }
    // A version manager's shim stays the same file through an upgrade, so it is asked again.
    forget_version(state, agent.name(), env);
    release_of(state, agent, env).and_then(|release| refusal(state, &release)).map_or(Ok(()), Err)
}

/// Suggests a probe, the first time that a worker runs a release that nobody has tried.
pub fn suggest_probe(cx: &Context, agent: &Agent) {
    let state = &cx.home.state;
    let Some(release) = release_of(state, agent, cx.env()) else { return };
    let can_be_probed = agents::adapter_of(&agent.kind).and_then(|it| it.scripted_api()).is_some();
    if !can_be_probed || release.is_tested() || probe_outcome(state, &release).is_some() {
        return;
    }
    // Of several spawns at once, only one creates the file.
    if File::create_new(release_file(state, &release, "suggested")).is_ok() {
        cx.caller.say(format!(
            "fleet has not been tried with {release}. \
             `fleet doctor --probe` shows what works, at no cost."
        ));
    }
}

/// The error for a release that is known not to start. `None` for any other release.
pub fn refusal(state: &StateDir, release: &Release) -> Option<Error> {
    let (reason, hint) = match (release.why_too_old(), probe_outcome(state, release)) {
        (Some(reason), _) => (reason, format!("upgrade it: {}", release.facts.install_command)),
        (None, Some(ProbeOutcome::DoesNotStart(reason))) => (
            format!("in `fleet doctor --probe`, {reason}"),
            format!(
                "{}; if the cause lay elsewhere, probe it again, or delete {}",
                release.facts.way_to_tested_release(),
                release_file(state, release, "probe").display()
            ),
        ),
        (None, _) => return None,
    };
    let problem = format!("fleet cannot start {release}: {reason}");
    Some(Error::new(Code::UnsupportedRelease, problem).hint(hint))
}

/// How the release did in its last probe. `None` if this version of fleet has not probed it.
pub fn probe_outcome(state: &StateDir, release: &Release) -> Option<ProbeOutcome> {
    let record: ProbeRecord = read(&release_file(state, release, "probe"))?;
    (record.fleet == FLEET_VERSION).then_some(record.result)
}

/// Stores the outcome of a probe, in place of any earlier outcome for the release.
pub fn record_probe(state: &StateDir, release: &Release, result: ProbeOutcome) -> Result<()> {
    let record = ProbeRecord { fleet: FLEET_VERSION.into(), result };
    files::write_durably(&release_file(state, release, "probe"), &json!(record).to_string())
}

/// Makes the next spawn ask the agent's program for its version again.
pub fn forget_version(state: &StateDir, agent: &str, env: &Environment) {
    if let Some(program) = env.find_program(agent) {
        let _ = fs::remove_file(program_file(state, &program));
    }
}

/// The release that a worker would run. The program is asked only if its file has changed. `None`
/// if the version cannot be read, or if the profile has a wrapper, which may run any program.
fn release_of(state: &StateDir, agent: &Agent, env: &Environment) -> Option<Release> {
    let is_known = agent.profile.is_built_in && agent.profile.wrapper.is_empty();
    is_known.then(|| installed_release(state, agent.name(), env))?
}

/// The release of the built-in agent on the `PATH`. `None` if there is none, or its version cannot be read.
pub fn installed_release(state: &StateDir, agent: &str, env: &Environment) -> Option<Release> {
    let facts = agents::built_in(agent)?.facts();
    let program = env.find_program(facts.name)?;
    let file = program.metadata().ok()?;
    let stamp = format!("{} {} {}.{}", file.ino(), file.len(), file.ctime(), file.ctime_nsec());
    let path = program_file(state, &program);
    if let Some(known) = read::<ProgramRecord>(&path).filter(|known| known.stamp == stamp) {
        return Some(Release { facts, version: known.version? });
    }
    let release = Release::installed(facts.name, env);
    // A dry run must not create the state folder. A failure here only costs the next spawn time.
    if state.0.exists() {
        let record = ProgramRecord { stamp, version: release.clone().map(|it| it.version) };
        let _ = files::write_durably(&path, &json!(record).to_string());
    }
    release
}

/// `None` if the file is missing or damaged. Every record here can be made again.
fn read<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

fn release_file(state: &StateDir, release: &Release, kind: &str) -> PathBuf {
    state.agent_releases().join(format!("{}-{}.{kind}", release.facts.name, release.version))
}

fn program_file(state: &StateDir, program: &Path) -> PathBuf {
    let name = digest(program.as_os_str().as_encoded_bytes());
    state.agent_releases().join(format!("{name}.program"))
}

/// The built-in agents that are installed. Other programs have the names of the described ones, so those have to
/// tell their version too.
pub fn installed_agents(state: &StateDir, env: &Environment) -> Vec<&'static str> {
    let is_installed = |name: &&str| {
        env.find_program(name).is_some()
            && (agents::native_names().contains(name)
                || installed_release(state, name, env).is_some())
    };
    agents::built_in_names().into_iter().filter(is_installed).collect()
}
