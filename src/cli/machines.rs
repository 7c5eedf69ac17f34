//! `fleet machines`: says how each far machine stands.

use fleet_model::MachineName;
use serde_json::{Value, json};

use super::render::line;
use super::{Exit, Out, Result};
use crate::config::Access;
use crate::machines::protocol::{Description, Finding};
use crate::ops::link::{self, MachineReport};

/// Show the other machines that workers can run on, and what keeps any of them from it.
///
/// Each machine under [machines] in config.toml is asked for its version, its load, its agents and their sign-ins.
/// No model is called, and no pod is started. The exit code is 1 if a machine cannot take any task.
#[derive(clap::Args)]
pub struct Args {
    /// The machines to show [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<MachineName>,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let reports = link::survey(&out.context()?, &self.names)?;
        if out.json {
            out.document(&json!({ "machines": reports.iter().map(to_json).collect::<Vec<_>>() }));
        } else if reports.is_empty() {
            line("There are no other machines. To add one, put this in config.toml:");
            line("\n[machines.big]\nssh = \"me@big\"");
        } else {
            line(&reports.iter().map(describe).collect::<Vec<_>>().join("\n\n"));
        }
        Ok(if reports.iter().all(is_usable) { Exit::Success } else { Exit::Error })
    }
}

fn is_usable(report: &MachineReport) -> bool {
    report.description.as_ref().is_ok_and(|it| !it.findings.iter().any(|finding| finding.is_fatal))
}

fn kind(access: &Access) -> &'static str {
    match access {
        Access::Ssh(_) => "ssh",
        Access::Kubernetes(_) => "kubernetes",
    }
}

fn status(finding: &Finding) -> &'static str {
    match (finding.is_fatal, &finding.remedy) {
        (true, _) => "problem",
        (false, Some(_)) => "warning",
        (false, None) => "ok",
    }
}

fn to_json(
    report @ MachineReport { name, settings, workers, description }: &MachineReport,
) -> Value {
    let found = description.as_ref().ok();
    let finding = |it: &Finding| json!({ "subject": it.subject, "status": status(it), "detail": it.detail, "remedy": it.remedy });
    json!({
        "name": name,
        "kind": kind(&settings.access),
        "reachable": description.is_ok(),
        "usable": is_usable(report),
        "jobs": settings.jobs,
        "workers": workers,
        "version": found.map(|it| &it.version),
        "load": found.and_then(|it| it.load),
        "cores": found.and_then(|it| it.cores),
        "free_memory_mb": found.and_then(|it| it.free_memory_mb),
        "findings": found.iter().flat_map(|it| &it.findings).map(finding).collect::<Vec<_>>(),
        "error": description.as_ref().err(),
    })
}

fn describe(MachineReport { name, settings, workers, description }: &MachineReport) -> String {
    let mut lines = vec![format!(
        "{name} ({}): {workers} of your workers, jobs = {}",
        kind(&settings.access),
        settings.jobs
    )];
    let mut add = |status: &str, text: String, remedy: Option<String>| {
        lines.push(format!("  {status:8} {text}"));
        lines.extend(remedy.map(|remedy| format!("  {:8} {remedy}", "")));
    };
    match description {
        Ok(description) => {
            add("ok", headline(description), None);
            let place = if matches!(settings.access, Access::Ssh(_)) {
                format!("on {name}: ")
            } else {
                String::new()
            };
            for finding @ Finding { subject, detail, remedy, .. } in &description.findings {
                add(
                    status(finding),
                    format!("{subject}: {detail}"),
                    remedy.as_ref().map(|it| format!("{place}{it}")),
                );
            }
        }
        Err(error) => add("problem", error.message.clone(), error.hint.clone()),
    }
    lines.join("\n")
}

fn headline(Description { version, load, cores, free_memory_mb, .. }: &Description) -> String {
    let load = load.zip(*cores).map(|(load, cores)| format!(", load {load:.1} on {cores} cores"));
    let memory =
        free_memory_mb.map(|megabytes| format!(", {:.1} GiB free", megabytes as f64 / 1024.0));
    format!("{version}{}{}", load.unwrap_or_default(), memory.unwrap_or_default())
}
