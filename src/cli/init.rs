use std::io::{self, IsTerminal, Write};

use serde_json::json;

use super::render::{line, note, row};
use super::{Exit, Out, Result};
use crate::display;
use crate::ops::init::{self, ProposedFile, SettingsTrial};
use crate::project::Proposal;

/// Propose .fleet.toml and .worktreeinclude for this project, and try them in a scratch worktree
#[derive(clap::Args)]
pub struct Args {
    /// Write the files without asking; one that exists is still kept
    #[arg(long, short)]
    yes: bool,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        let (proposal, files) = init::propose(&cx)?;
        let can_ask =
            !self.yes && !out.json && io::stdin().is_terminal() && io::stderr().is_terminal();
        if !out.json {
            show(&proposal, &files);
        }
        let is_wanted = |file: &&ProposedFile| match &file.existing {
            None => true,
            Some(text) => {
                *text != file.text
                    && can_ask
                    && agrees(&format!("Replace your {} with this?", file.name))
            }
        };
        let wanted: Vec<_> = files.iter().filter(is_wanted).collect();
        let trial = init::try_settings(&cx, &wanted)?;
        if !out.json {
            report(&trial);
        }
        trial.warnings.iter().for_each(|warning| note(&format!("warning: {warning}")));
        let names = wanted.iter().map(|file| file.name).collect::<Vec<_>>().join(" and ");
        let writes =
            !wanted.is_empty() && (self.yes || (can_ask && agrees(&format!("Write {names}?"))));
        if writes {
            wanted.iter().try_for_each(|file| file.write())?;
        }
        if out.json {
            let describe = |file: &ProposedFile| {
                let written = writes && wanted.iter().any(|it| it.name == file.name);
                json!({ "path": file.path, "text": file.text, "existed": file.existing.is_some(), "written": written })
            };
            out.document(&json!({
                "tools": proposal.tools, "setup": proposal.setup, "checks": proposal.checks, "include": proposal.include,
                "files": files.iter().map(describe).collect::<Vec<_>>(), "warnings": trial.warnings,
                "trial": {
                    "failed_setup": row::checks(trial.failed_setup.as_slice()).pop(),
                    "checks": row::checks(&trial.checks),
                    "notices_breakage": trial.notices_breakage,
                },
            }));
        } else if writes {
            line(&format!(
                "Wrote {names}. Edit as you like, and commit; `fleet init` tries them again."
            ));
        } else if wanted.is_empty() {
            line("Nothing was written. Your own files were kept, and were the ones tried.");
        } else {
            line(&format!("Nothing was written. To write {names}: fleet init --yes"));
        }
        Ok(Exit::Success)
    }
}

fn show(proposal: &Proposal, files: &[ProposedFile]) {
    line(&match &proposal.tools[..] {
        [] => "Found no build tool that fleet knows.".into(),
        tools => format!("Found {}.", tools.join(", ")),
    });
    for file in files {
        let remark = if file.existing.is_some() { ", which exists already" } else { "" };
        line(&format!("\nProposed {}{remark}:", file.name));
        file.text.lines().for_each(|text| line(format!("  {text}").trim_end()));
    }
    line("");
}

fn report(trial: &SettingsTrial) {
    for result in trial.failed_setup.iter().chain(&trial.checks) {
        let output = display::failures(std::slice::from_ref(result));
        line(&format!(
            "On the base, {} in {:.1} s{output}",
            result.describe(),
            result.millis as f64 / 1000.0
        ));
    }
    if trial.notices_breakage == Some(true) {
        line("With the code broken on purpose, the checks fail, as they should.");
    }
}

/// Anything but a yes is a no.
fn agrees(question: &str) -> bool {
    let _ = write!(io::stderr(), "{question} [y/N] ");
    let answer = io::stdin().lines().next().and_then(|line| line.ok()).unwrap_or_default();
    matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}
