use super::render::row::Row;
use super::render::table::{self, Cell};
use super::render::{note, words};
use super::{Exit, Out, Result};
use crate::model::State;
use crate::ops::View;

/// Show the table of tasks
#[derive(clap::Args, Default)]
pub struct Args {
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Include retired tasks
    #[arg(long)]
    retired: bool,
    /// Show every repository's tasks
    #[arg(long)]
    global: bool,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let fleet = out.fleet()?;
        let tasks = if self.global {
            let mut tasks = fleet.tasks_everywhere(self.retired)?;
            tasks.retain(|task| {
                self.names.is_empty() || self.names.iter().any(|name| name == task.name().as_str())
            });
            tasks
        } else {
            fleet.tasks(&self.names, self.retired)?
        };
        let views = fleet.views(tasks)?;
        if out.json {
            out.rows(views.iter().map(Row::of));
        } else if views.is_empty() {
            note("No tasks. Start one with `fleet spawn NAME --prompt TEXT`.");
        } else {
            let headings = ["REPO", "TASK", "STATE", "VERDICT", "AGENT", "FOR", "SUMMARY"];
            let first = usize::from(!self.global);
            let rows = views.iter().map(|view| cells(view).split_off(first)).collect();
            table::print(&headings[first..], rows, self.names.is_empty());
        }
        Ok(Exit::Success)
    }
}

fn cells(view: &View) -> Vec<Cell> {
    let (task, spec) = (&view.task, &view.task.spec);
    let has_ended =
        task.live_worker().is_none() && !matches!(task.state(), State::Retired | State::Running);
    let reason = words::reason(view).filter(|_| task.state() == State::Done);
    vec![
        spec.repo.root.to_string_lossy().into(),
        spec.name.as_str().into(),
        Cell::state(task.state()),
        Cell::verdict(view),
        format!("{}{}", words::agent(&spec.agent), if has_ended { " (ended)" } else { "" }).into(),
        words::age(task.since).into(),
        reason.map_or_else(|| words::summary(task), String::from).into(),
    ]
}
