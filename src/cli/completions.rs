//! `fleet completions`: prints the shell's completion script, and answers that script's requests.

use clap::Command;
use clap::builder::PossibleValuesParser;
use clap_complete::env::Shells;
use clap_complete::{ArgValueCandidates, CompleteEnv, CompletionCandidate};
use serde_json::json;

use super::render::raw;
use super::{Exit, Out, Result, caller, manual};
use crate::error::IoContext;
use crate::ledger::Retired;
use crate::ops::context::Context;
use crate::ops::lookup;

/// The script sets this variable when it runs fleet to ask for completions.
const VARIABLE: &str = "FLEET_COMPLETE";
const SHELLS: Shells = Shells::builtins();

/// Print a shell script that completes commands, flags and task names.
///
/// Source the script when your shell starts.
#[derive(clap::Args)]
pub struct Args {
    /// Your shell: bash, zsh, fish, elvish or powershell
    #[arg(value_parser = PossibleValuesParser::new(SHELLS.names()), hide_possible_values = true)]
    shell: String,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let mut script = Vec::new();
        let shell = SHELLS.completer(&self.shell).expect("the parser takes only known shells");
        shell
            .write_registration(VARIABLE, "fleet", "fleet", "fleet", &mut script)
            .cannot("write the script")?;
        if out.json {
            out.document(&json!({ "script": String::from_utf8_lossy(&script) }));
        } else {
            raw(&script);
        }
        Ok(Exit::Success)
    }
}

/// If the completion script started this process, prints the completions and exits. Otherwise does
/// nothing.
pub fn serve() {
    CompleteEnv::with_factory(|| with_task_names(manual::command())).var(VARIABLE).complete();
}

/// Offers the names of existing tasks for every argument, in any subcommand, that names a task.
fn with_task_names(command: Command) -> Command {
    let names_a_new_task = matches!(command.get_name(), "spawn" | "exec");
    let command = command.mut_args(|arg| {
        let names_a_task = matches!(arg.get_id().as_str(), "name" | "names")
            || arg.get_value_names().is_some_and(|names| names == ["NAME"]);
        if names_a_task && !names_a_new_task {
            arg.add(ArgValueCandidates::new(task_names))
        } else {
            arg
        }
    });
    command.mut_subcommands(with_task_names)
}

/// Returns this repository's tasks with their states. Any error just means no candidates.
fn task_names() -> Vec<CompletionCandidate> {
    let tasks = caller::silent()
        .and_then(Context::for_dry_run)
        .and_then(|cx| lookup::find_tasks(&cx, &[], Retired::Exclude))
        .unwrap_or_default();
    tasks
        .iter()
        .map(|task| {
            CompletionCandidate::new(task.name().as_str())
                .help(Some(task.state().to_string().into()))
        })
        .collect()
}
