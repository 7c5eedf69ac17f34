//! `fleet doctor`: prints what is wrong with the installation, and how to mend it.

use serde_json::json;

use super::render::line;
use super::{Exit, Out, Result, caller};
use crate::ops::accounts::releases::ProbeOutcome;
use crate::ops::context::Caller;
use crate::ops::doctor::{self, Finding, Health};
use crate::probe::{self, Progress, StepReport};

/// Check fleet's tools, configuration and database, and find leftovers
#[derive(clap::Args)]
pub struct Args {
    /// End stray processes, close dead panes, and remove expired logs and archives, the pool and the
    /// kept scratch worktrees
    #[arg(long)]
    fix: bool,
    /// Also write a file to attach to a bug report, about the task NAME or else all tasks. The file
    /// holds no briefs and no secrets
    #[arg(long, value_name = "NAME", num_args = 0..=1)]
    // `Some(None)` is `--report` without a name.
    report: Option<Option<String>>,
    /// In place of the usual checks, try what works on the installed release of AGENT, or else of
    /// each built-in agent. This uses a scripted model and a throwaway home, so it costs nothing
    #[arg(long, value_name = "AGENT", num_args = 0..=1, conflicts_with_all = ["fix", "report"])]
    probe: Option<Option<String>>,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let caller = caller::this_process()?;
        if let Some(agent) = self.probe {
            return run_probe(&caller, agent.as_deref(), out);
        }
        let findings = doctor::examine(caller.clone(), self.fix)?;
        let write =
            |name: Option<String>| doctor::write_report(&caller, &findings, name.as_deref());
        let report = self.report.map(write).transpose()?;
        if out.json {
            let mut document = json!({ "findings": findings });
            if let Some(path) = &report {
                document["report"] = json!(path.to_string_lossy());
            }
            out.document(&document);
        } else {
            for Finding { subject, status, detail, remedy, .. } in &findings {
                line(&format!("{status:<8} {subject}: {detail}"));
                if let Some(remedy) = remedy {
                    line(&format!("         to fix it: {remedy}"));
                }
            }
            if let Some(path) = &report {
                line(&format!("\nWrote {}. Read it before you share it.", path.display()));
            }
        }
        let has_problem = findings.iter().any(|finding| finding.status == Health::Problem);
        Ok(if has_problem { Exit::Refused } else { Exit::Success })
    }
}

fn run_probe(caller: &Caller, agent: Option<&str>, out: Out) -> Result<Exit> {
    let reports = probe::run(caller, agent, if out.json { &|_| {} } else { &print_progress })?;
    if out.json {
        out.document(&json!({ "model": "scripted", "probes": reports }));
    }
    let all_work = reports.iter().all(|report| report.outcome == ProbeOutcome::Works);
    Ok(if all_work { Exit::Success } else { Exit::Refused })
}

fn print_progress(progress: Progress) {
    match progress {
        Progress::Began(release) => line(&format!("{release}, against a scripted model:")),
        Progress::Step(StepReport { step, status, detail }) => {
            line(&format!("{status:<8} {step}: {detail}"));
        }
        Progress::Ended(report) => {
            if let Some(remedy) = &report.remedy {
                line(&format!("         to fix it: {remedy}"));
            }
        }
    }
}
