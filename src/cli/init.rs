//! `fleet init`: proposes a project's settings files, tries them, and writes them if the user
//! agrees.

use std::io::{self, IsTerminal, Write};

use serde_json::{Value, json};

use super::render::{line, row, warn_all};
use super::{Exit, Out, Result};
use crate::display;
use crate::ops::init::{self, ProposedFile, SettingsTrial};
use crate::project::Proposal;

/// Set fleet up for this project: propose its set-up commands and checks.
///
/// This proposes the files .fleet.toml and .worktreeinclude, tries them in a scratch worktree, and
/// asks before writing them.
#[derive(clap::Args)]
pub struct Args {
    /// Write the files without asking; existing files are still kept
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
            print_proposal(&proposal, &files);
        }
        // An existing file is replaced only if the user says so at the terminal.
        let is_wanted = |file: &&ProposedFile| match &file.existing {
            None => true,
            Some(text) => {
                *text != file.text
                    && can_ask
                    && confirm(&format!("Replace your {} with this?", file.name))
            }
        };
        let wanted: Vec<_> = files.iter().filter(is_wanted).collect();

        let trial = init::try_settings(&cx, &wanted)?;
        if !out.json {
            print_trial(&trial);
        }
        warn_all(&trial.warnings);

        let names = wanted.iter().map(|file| file.name).collect::<Vec<_>>().join(" and ");
        let should_write =
            !wanted.is_empty() && (self.yes || (can_ask && confirm(&format!("Write {names}?"))));
        let written = if should_write { &wanted[..] } else { &[] };
        for file in written {
            file.write()?;
        }
        if out.json {
            out.document(&to_json(&proposal, &files, written, &trial));
        } else if should_write {
            line(&format!(
                "Wrote {names}. Edit as you like, and commit; `fleet init` tests your edits."
            ));
        } else if wanted.is_empty() {
            line("Nothing was written. Your own files were kept, and were the ones tried.");
        } else {
            line(&format!(
                "Nothing was written. To write {names}, for you to edit: fleet init --yes"
            ));
        }
        Ok(Exit::Success)
    }
}

fn print_proposal(proposal: &Proposal, files: &[ProposedFile]) {
    line(&match &proposal.tools[..] {
        [] => "Found no build tool that fleet knows.".into(),
        tools => format!("Found {}.", tools.join(", ")),
    });
    for file in files {
        let remark = if file.existing.is_some() { ", which exists already" } else { "" };
        line(&format!("\nProposed {}{remark}:", file.name));
        for text in file.text.lines() {
            line(format!("  {text}").trim_end());
        }
    }
    line("");
}

fn print_trial(trial: &SettingsTrial) {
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

/// Asks a question at the terminal. Returns true only if the answer is "y" or "yes".
fn confirm(question: &str) -> bool {
    let _ = write!(io::stderr(), "{question} [y/N] ");
    let answer = io::stdin().lines().next().and_then(|line| line.ok()).unwrap_or_default();
    matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}

fn to_json(
    proposal: &Proposal,
    files: &[ProposedFile],
    written: &[&ProposedFile],
    trial: &SettingsTrial,
) -> Value {
    let file_json = |file: &ProposedFile| {
        json!({
            "path": file.path,
            "text": file.text,
            "existed": file.existing.is_some(),
            "written": written.iter().any(|other| other.name == file.name),
        })
    };
    json!({
        "tools": proposal.tools,
        "setup": proposal.setup,
        "checks": proposal.checks,
        "include": proposal.include,
        "files": files.iter().map(file_json).collect::<Vec<_>>(),
        "warnings": trial.warnings,
        "trial": {
            "failed_setup": row::checks(trial.failed_setup.as_slice()).pop(),
            "checks": row::checks(&trial.checks),
            "notices_breakage": trial.notices_breakage,
        },
    })
}
