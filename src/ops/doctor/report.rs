//! Writes the file that goes with a bug report, for `fleet doctor --report`.
//!
//! The file is meant to be shared. It is made from chosen facts and never from whole records,
//! because a task's record holds its brief and its worker's words.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use fleet_model::{DialogKind, OnLimit, Task, WorkerExit, WorkerStatus};
use fleet_process::Environment;
use jiff::Timestamp;

use super::Finding;
use crate::agents;
use crate::config::Setting;
use crate::error::{IoContext, Result};
use crate::ledger::Retired;
use crate::log::{self, Secrets};
use crate::ops::accounts::{self, ProfileStatus};
use crate::ops::context::{Caller, Context};
use crate::ops::lookup;

/// How many events, and how many lines of each log, are shown for a task that the user named.
const LINES_IF_NAMED: usize = 300;
/// The same, when the report covers every task.
const LINES_OTHERWISE: usize = 40;

const LEGEND: &str = "Each log line ends with its process id. drivers.log is written by `fleet run` \
    and `fleet goal`, and commands.log by other commands. docs/tasks.md explains the states.";

/// Writes a report into the caller's folder, and returns its path. It covers the named task, or
/// else each of the repository's tasks that is not retired.
pub fn write_report(caller: &Caller, findings: &[Finding], name: Option<&str>) -> Result<PathBuf> {
    let mut report = Report { text: String::new(), secrets: Secrets::NONE };
    report.secrets.add(&caller.env);
    let system = format!("{} {}", std::env::consts::OS, std::env::consts::ARCH);
    let version = env!("CARGO_PKG_VERSION");
    let release = format!("version {version} on {system}, at {:.0}", Timestamp::now());
    report.section("fleet", [release, LEGEND.into()]);
    report.section("Doctor", findings.iter().map(Finding::shareable_line));
    match Context::for_dry_run(caller.clone()) {
        Ok(cx) => report.add_state(&cx, name)?,
        // The findings say what is wrong, and a report is needed most when something is.
        Err(error) => report.section("Tasks", [error.for_log()]),
    }
    let state = caller.home()?.state;
    for path in [state.drivers_log(), state.commands_log()] {
        report.add_shared_log(&path, name);
    }
    report.save(caller, name)
}

/// A report as it is being put together.
struct Report {
    text: String,
    /// The values that are removed from the text before it is saved.
    secrets: Secrets,
}

impl Report {
    fn section(&mut self, title: &str, lines: impl IntoIterator<Item = String>) {
        let lines: Vec<_> = lines.into_iter().collect();
        let body = if lines.is_empty() { "nothing".into() } else { lines.join("\n") };
        self.text += &format!("## {title}\n{body}\n\n");
    }

    /// Adds the profiles, and then each task's state, latest events and host log.
    fn add_state(&mut self, cx: &Context, name: Option<&str>) -> Result<()> {
        self.add_profiles(cx);
        let (tasks, count) = match name {
            Some(name) => (vec![lookup::find_task(cx, name)?], LINES_IF_NAMED),
            None if cx.scope().is_ok() => {
                (lookup::find_tasks(cx, &[], Retired::Exclude)?, LINES_OTHERWISE)
            }
            None => (Vec::new(), 0),
        };
        for task in &tasks {
            let name = task.name();
            let warning = latest_warning(cx, task).map(|line| format!("latest warning: {line}"));
            self.section(&format!("Task {name}"), describe_task(task).into_iter().chain(warning));
            let events = cx.ledger.last_entries(task.id, count)?.into_iter();
            let events =
                events.map(|entry| format!("{} {} [{}]", entry.at, entry.event, entry.state));
            self.section(&format!("Events of {name}, with the state that each left"), events);
            let host_log = log::last_lines(&cx.ledger.task_dir(task).host_log(), count, |_| true);
            self.section(&format!("Log of the fleet process in the pane of {name}"), host_log);
        }
        Ok(())
    }

    /// Adds each profile's status. Also learns the secrets that config.toml gives the profiles.
    fn add_profiles(&mut self, cx: &Context) {
        // If the configuration cannot be read, the findings say so already.
        let Ok(config) = cx.users_config() else { return };
        for profile in config.profiles.values() {
            let literal_values = profile.env.iter().filter_map(|(name, setting)| match setting {
                Setting::Text(value) => Some((name, value)),
                _ => None,
            });
            self.secrets.add(&Environment::from_iter(literal_values));
        }
        let lines = match accounts::list_profiles(cx) {
            Ok((statuses, _)) => statuses.iter().map(describe_profile).collect(),
            Err(error) => vec![error.for_log()],
        };
        self.section(
            "Profiles, judged without starting an agent or running a secret's command",
            lines,
        );
    }

    /// Adds the end of a log that all repositories share. A named task's lines may lie further back
    /// in that log, and those get a section of their own.
    fn add_shared_log(&mut self, path: &Path, name: Option<&str>) {
        let file = path.file_name().unwrap_or_default().display();
        let end = log::last_lines(path, LINES_OTHERWISE, |_| true);
        if let Some(name) = name {
            let mut earlier = log::last_lines(path, LINES_IF_NAMED, |line| is_about(name, line));
            earlier.retain(|line| !end.contains(line));
            if !earlier.is_empty() {
                self.section(&format!("Earlier lines about {name} in {file}"), earlier);
            }
        }
        self.section(&format!("End of {file}"), end);
    }

    /// Removes the secrets, shortens the home folder to `~`, and writes a new file that only the
    /// user can read.
    fn save(self, caller: &Caller, name: Option<&str>) -> Result<PathBuf> {
        let mut text = self.secrets.redact(&self.text);
        if let Some(home) = caller.env.home_dir().filter(|home| home.parent().is_some()) {
            text = text.replace(&format!("{}/", home.display()), "~/");
        }
        let subject = name.map(|name| format!("{name}-")).unwrap_or_default();
        let time = Timestamp::now().strftime("%Y%m%d-%H%M%S%.3f");
        let path = caller.folder.join(format!("fleet-report-{subject}{time}.txt"));
        let file = File::options().write(true).create_new(true).mode(0o600).open(&path);
        file.and_then(|mut file| {
            file.write_all(text.trim_end().as_bytes()).and(file.write_all(b"\n"))
        })
        .at("write", &path)?;
        Ok(path)
    }
}

/// Whether a line of a shared log is about the task with this name.
fn is_about(name: &str, line: &str) -> bool {
    line.split([' ', '{', '}']).any(|word| word.strip_prefix("task=") == Some(name))
}

/// The newest warning about the task in any log, since that is most often what a report is about.
fn latest_warning(cx: &Context, task: &Task) -> Option<String> {
    let is_warning = |line: &str| line.split_whitespace().nth(1) == Some("WARN");
    let mut lines = log::last_lines(&cx.ledger.task_dir(task).host_log(), 1, is_warning);
    for path in [cx.home.state.drivers_log(), cx.home.state.commands_log()] {
        let is_wanted = |line: &str| is_warning(line) && is_about(task.name().as_str(), line);
        lines.extend(log::last_lines(&path, 1, is_wanted));
    }
    // Each line starts with its time in UTC.
    lines.into_iter().max()
}

fn describe_profile(ProfileStatus { candidate, skipped }: &ProfileStatus) -> String {
    let profile = &candidate.profile;
    let status =
        skipped.as_ref().map_or("would be tried".into(), |why| format!("skipped, since {why}"));
    format!("{} ({}, from {}): {status}", profile.name, profile.agent, profile.source)
}

/// Returns the lines about a task. None of them may quote its brief, its checks or its worker.
fn describe_task(task: &Task) -> Vec<String> {
    let (spec, agent) = (&task.spec, &task.spec.agent);
    let mode = agents::permission_mode(agent).unwrap_or("none".into());
    let on_limit = match spec.on_limit {
        OnLimit::Handover => "hand over, or else wait for the reset",
        OnLimit::Wait => "wait for the reset",
        OnLimit::Stop => "stop",
    };
    let mut lines = vec![
        format!("state: {}, since {:.0}", task.state(), task.since),
        format!(
            "agent: {} on the profile {}, permission mode {mode}",
            agent.name(),
            agent.profile.name
        ),
        format!("runner: {}", spec.runner),
        format!("on a usage limit: {on_limit}"),
        format!("checks: {}, set-up commands: {}", spec.checks().len(), spec.setup.len()),
        format!("worker: {}", describe_worker(task)),
    ];
    lines.extend(task.accounts.handover.iter().map(|to| format!("handing over to: {to}")));
    lines.extend(task.resets_at().map(|at| format!("its limit resets at: {at:.0}")));
    if let Some(next) = task.messages.queue.first() {
        let (count, file) = (task.messages.queue.len(), next.file_name());
        lines.push(format!(
            "undelivered messages: {count}; {file} waits because {}",
            why_undelivered(task)
        ));
    }
    lines
}

fn describe_worker(task: &Task) -> String {
    let Some(worker) = &task.session.worker else { return "none yet".into() };
    let status = match &worker.status {
        WorkerStatus::Launching => "is being launched",
        WorkerStatus::Alive => "is alive",
        WorkerStatus::Ended(WorkerExit::Settled) => "was ended by fleet",
        WorkerStatus::Ended(WorkerExit::Quit { how, .. }) => how,
        WorkerStatus::Ended(WorkerExit::Failed(_)) => "could not start; the logs below say why",
        WorkerStatus::Ended(WorkerExit::Vanished) => "lost its pane or its host",
    };
    format!("number {} {status}", worker.id)
}

/// Says why the task's next message has not reached its agent.
fn why_undelivered(task: &Task) -> String {
    let Some(worker) = task.live_worker() else { return "the task has no live worker".into() };
    if let Some(dialog) = task.dialog() {
        let shown = match dialog.kind {
            DialogKind::Permission => "a permission prompt",
            DialogKind::Question => "a question",
            DialogKind::Startup => "a start-up dialog",
            DialogKind::Menu => "a menu",
        };
        return format!("the agent shows {shown}, which a person has to answer in the pane");
    }
    if task.open_turn().is_some() {
        "the agent is in the middle of a turn".into()
    } else if task.awaits_quota() {
        "the account is at its usage limit".into()
    } else if worker.held.is_some() {
        format!(
            "something is in the way in the pane: see `fleet attach {}`, and the warning below",
            task.name()
        )
    } else {
        "the agent is starting, or fleet is about to type the message".into()
    }
}
