//! `fleet next`: prints the advice for each task. `fleet prime` shows the same advice.

use fleet_model::Action;

use super::advice::{Advice, advise};
use super::render::row::Row;
use super::render::{line, note};
use super::undriven::StoppedRun;
use super::{Exit, Out, Result};
use crate::ledger::Retired;
use crate::ops::landing::PrRefresh;
use crate::ops::run::{self, NextAction};
use crate::ops::{landing, lookup};

/// What `next --json` prints.
#[derive(serde::Serialize)]
struct Document {
    tasks: Vec<Row>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    stopped_runs: Vec<StoppedRun>,
}

/// Suggest the next command to run, or question to ask, for each task; changes nothing
#[derive(clap::Args)]
pub struct Args {
    /// The tasks to advise on [default: all that are not retired]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        let named = lookup::find_tasks(&cx, &self.names, Retired::Exclude)?;
        // A task's action can depend on the other tasks, so all are considered and then filtered.
        let tasks = landing::refresh_prs(
            &cx,
            lookup::find_tasks(&cx, &[], Retired::Exclude)?,
            PrRefresh::Stale,
        )?;
        let mut actions = run::next_actions(&cx, tasks)?;
        actions.retain(|next| named.iter().any(|task| task.id == next.view.task.id));
        let stopped_runs =
            StoppedRun::among(&cx.ledger, actions.iter().map(|next| &next.view.task))?;
        if out.json {
            out.document(&Document { tasks: actions.iter().map(row).collect(), stopped_runs });
        } else if actions.is_empty() {
            note("No tasks.");
        } else {
            for next in &actions {
                line(&describe(next));
            }
            for run in &stopped_runs {
                line(&format!("\n{}", run.describe()));
            }
        }
        Ok(Exit::Success)
    }
}

/// Returns the task's JSON row with its advice. One of `command`, `question` and `why` is not null.
pub fn row(next: &NextAction) -> Row {
    let row = Row::of(&next.view).with("action", <&str>::from(&next.action));
    let (command, question, why) = match advise(next) {
        Advice::Command(command) => (Some(command), None, None),
        Advice::Question(question) => (None, Some(question), None),
        Advice::Nothing(why) => (None, None, Some(why)),
    };
    row.with("command", command).with("question", question).with("why", why)
}

/// Returns the task's name and its advice, as a line of text.
pub fn describe(next: &NextAction) -> String {
    let name = next.view.task.name();
    match advise(next) {
        Advice::Command(command) => format!("{name}: {command}"),
        Advice::Question(question) => format!("{name}: ask the user: {question}"),
        Advice::Nothing(why) => format!("{name}: nothing: {why}"),
    }
}

/// Whether the task is at work, so that the only thing to do is wait for it.
pub fn is_waited_for(next: &NextAction) -> bool {
    match next.view.task.goal {
        Some(_) => !next.view.task.is_at_rest(),
        None => next.action == Action::Wait,
    }
}
