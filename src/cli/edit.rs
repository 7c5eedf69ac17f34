use super::render::line;
use super::render::row::Row;
use super::{Exit, Out, Result};
use crate::ops::context::View;
use crate::ops::lookup;
use crate::ops::review::{self, Edit};

/// Replace a task's own checks or scope, or take its set-up and checks from the configuration again
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("change").required(true).multiple(true))]
pub struct Args {
    #[arg(value_name = "NAME", required_unless_present = "all", conflicts_with = "all")]
    names: Vec<String>,
    /// Every task that is not merged or retired
    #[arg(long)]
    all: bool,
    /// A check in place of all its own; may be repeated
    #[arg(long = "check", value_name = "CMD", group = "change")]
    checks: Vec<String>,
    /// Remove its own checks; the configured ones stay
    #[arg(long, group = "change", conflicts_with = "checks")]
    no_checks: bool,
    /// Files that may change, in place of its scope; may be repeated, and '**' allows all
    #[arg(long, value_name = "GLOB", group = "change")]
    scope: Vec<String>,
    /// Take setup, checks and check_timeout from .fleet.toml and config.toml again
    #[arg(long, group = "change")]
    reload: bool,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        let edit = Edit {
            checks: (self.no_checks || !self.checks.is_empty()).then_some(self.checks),
            scope: (!self.scope.is_empty()).then_some(self.scope),
            reload: self.reload,
        };
        let mut tasks = lookup::tasks_to_change(&cx, &self.names)?;
        tasks.retain(|task| !self.all || (!task.is_merged() && task.spec.headless.is_none()));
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

fn describe(View { task, .. }: &View) -> String {
    let (spec, name) = (&task.spec, task.name());
    let mut text = match task.state() {
        _ if task.is_merged() => {
            "edited; merges of the tasks beside it now have to pass these checks".into()
        }
        fleet_model::State::Done => {
            format!("edited; to judge it by these terms: fleet verify {name}")
        }
        fleet_model::State::Failed if task.session.turn.is_none() => {
            format!("edited; to start it with these terms: fleet resume {name}")
        }
        _ => format!("edited; its worker is not told, so to tell it: fleet send {name} TEXT"),
    };
    for (label, lines) in [
        ("setup", &spec.setup),
        ("check", &spec.check_commands()),
        ("scope", &spec.acceptance.scope),
    ] {
        text.extend(lines.iter().map(|line| format!("\n  {label}  {line}")));
    }
    text
}
