//! `fleet edit`: changes the checks, scope or set-up of existing tasks.

use fleet_model::{State, Task};

use super::choices::Strictness;
use super::render::line;
use super::render::row::Row;
use super::{Exit, Out, Result};
use crate::display;
use crate::ops::context::View;
use crate::ops::lookup;
use crate::ops::review::{self, Edit};

/// Change a task's checks, scope or safeguards, or reload them from the settings
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("change").required(true).multiple(true).args(["strict", "no_strict"]))]
pub struct Args {
    /// The tasks to change
    #[arg(value_name = "NAME", required_unless_present = "all", conflicts_with = "all")]
    names: Vec<String>,
    /// Change every task that is not merged or retired
    #[arg(long)]
    all: bool,
    /// A shell command that the work must pass. Replaces all the task's own checks; may be repeated
    #[arg(long = "check", value_name = "CMD", group = "change")]
    checks: Vec<String>,
    /// A check that is kept from the worker. Replaces all the task's hidden checks; may be repeated
    #[arg(long = "hidden-check", value_name = "CMD", group = "change")]
    hidden_checks: Vec<String>,
    /// Remove the task's own checks, hidden ones too; the checks from the configuration stay
    #[arg(long, group = "change", conflicts_with = "checks")]
    no_checks: bool,
    /// The files that the task may change. Replaces its scope; may be repeated, and '**' allows all
    /// files
    #[arg(long, value_name = "GLOB", group = "change")]
    scope: Vec<String>,
    /// The files that the task may not change. Replaces its own; may be repeated
    #[arg(long, value_name = "GLOB", group = "change")]
    protect: Vec<String>,
    /// Protect only the files that the configuration protects
    #[arg(long, group = "change", conflicts_with = "protect")]
    no_protect: bool,
    #[command(flatten)]
    strictness: Strictness,
    /// Require that the task's tests fail on the base's code
    #[arg(long, group = "change")]
    prove: bool,
    /// No longer require that
    #[arg(long, group = "change", conflicts_with = "prove")]
    no_prove: bool,
    /// Read setup, checks, check_timeout and the safeguards from .fleet.toml and config.toml again
    #[arg(long, group = "change")]
    reload: bool,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        let edit = Edit {
            checks: (self.no_checks || !self.checks.is_empty()).then_some(self.checks),
            scope: (!self.scope.is_empty()).then_some(self.scope),
            hidden_checks: (self.no_checks || !self.hidden_checks.is_empty())
                .then_some(self.hidden_checks),
            protect: (self.no_protect || !self.protect.is_empty()).then_some(self.protect),
            strict: self.strictness.strict(),
            prove: (self.prove || self.no_prove).then_some(self.prove),
            reload: self.reload,
        };
        let mut tasks = lookup::tasks_to_change(&cx, &self.names)?;
        if self.all {
            tasks.retain(|task| !task.is_merged() && !task.spec.is_headless());
        }
        let views = tasks
            .iter()
            .map(|task| review::edit_terms(&cx, task, &edit))
            .collect::<Result<Vec<_>>>()?;
        if out.json {
            let row = |view: &View| {
                let spec = &view.task.spec;
                Row::of(view)
                    .with("checks", spec.check_commands())
                    .with("scope", &spec.acceptance.scope)
                    .with("protect", &spec.acceptance.protected)
                    .with("setup", &spec.setup)
            };
            out.rows(views.iter().map(row));
        } else if views.is_empty() {
            line("No tasks.");
        } else {
            out.outcomes(&views, describe);
        }
        Ok(Exit::worst(&views, Exit::by_refusal))
    }
}

/// Says what the edit means for the task, and lists its set-up, checks and scope as they now are.
fn describe(View { task, .. }: &View) -> String {
    let spec = &task.spec;
    let mut text = format!("edited; {}", consequence(task));
    for (label, lines) in [
        ("setup", &spec.setup),
        ("check", &spec.check_commands()),
        ("scope", &spec.acceptance.scope),
        ("terms", &display::safeguards(&spec.acceptance)),
    ] {
        text.extend(lines.iter().map(|line| format!("\n  {label}  {line}")));
    }
    text
}

fn consequence(task: &Task) -> String {
    if task.is_merged() {
        return "merges of the tasks beside it now have to pass these checks".into();
    }
    let name = task.name();
    match task.state() {
        State::Done => format!("to judge it by these terms: fleet verify {name}"),
        State::Failed if task.session.turn.is_none() => {
            format!("to start it with these terms: fleet resume {name}")
        }
        _ => format!("its worker is not told, so to tell it: fleet send {name} TEXT"),
    }
}
