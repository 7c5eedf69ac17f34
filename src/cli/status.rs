use serde_json::json;

use super::render::row::Row;
use super::render::table::{self, Cell};
use super::render::{line, note};
use super::{Exit, Out, Result};
use crate::display;
use crate::ops::context::{View, views_of};
use crate::ops::inspect::{Overlap, overlaps};
use crate::ops::{landing, lookup};
use fleet_model::State;
use fleet_model::text::some_of;

pub const HEADINGS: [&str; 7] = ["REPO", "TASK", "STATE", "VERDICT", "AGENT", "FOR", "SUMMARY"];

#[derive(serde::Serialize)]
struct Table {
    tasks: Vec<Row>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unreadable: Vec<crate::ledger::Unreadable>,
}

/// Show the table of tasks
#[derive(clap::Args, Default)]
pub struct Args {
    /// Only these tasks
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Include retired tasks
    #[arg(long)]
    retired: bool,
    /// Show every repository's tasks
    #[arg(long)]
    global: bool,
    /// Predict conflicts between live tasks, by a trial merge of their commits
    #[arg(long)]
    overlaps: bool,
    /// Print one short line for a status bar, and nothing where there are no tasks
    #[arg(long, conflicts_with = "overlaps")]
    line: bool,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = if self.line { out.read_only_context()? } else { out.context()? };
        let tasks = if self.global {
            let mut tasks = lookup::tasks_everywhere(&cx, self.retired)?;
            tasks.retain(|task| {
                self.names.is_empty() || self.names.iter().any(|name| name == task.name().as_str())
            });
            tasks
        } else if self.line && cx.repo().is_err() {
            Vec::new()
        } else {
            lookup::find_tasks(&cx, &self.names, self.retired)?
        };
        if self.line {
            let tally = display::tally(&tasks.iter().collect::<Vec<_>>());
            if out.json {
                let rows: Vec<_> = views_of(&cx, tasks)?.iter().map(Row::of).collect();
                out.document(&json!({ "tasks": rows, "line": tally }));
            } else {
                line(&tally);
            }
            return Ok(Exit::Success);
        }
        let views = views_of(&cx, landing::refresh_prs(&cx, tasks, false)?)?;
        let overlaps = match (self.overlaps, self.names.is_empty()) {
            (false, _) => None,
            (true, true) => Some(overlaps(cx.env(), &views, &views)?),
            (true, false) => Some(overlaps(
                cx.env(),
                &views,
                &views_of(&cx, lookup::find_tasks(&cx, &[], false)?)?,
            )?),
        };
        if out.json {
            let row = |(index, view)| {
                overlaps
                    .iter()
                    .fold(Row::of(view), |row, all: &Vec<_>| row.with("overlaps", &all[index]))
            };
            let rows: Vec<_> = views.iter().enumerate().map(row).collect();
            out.document(&Table { tasks: rows, unreadable: cx.unreadable() });
        } else if views.is_empty() {
            note("No tasks. Start one with `fleet spawn NAME --prompt TEXT`.");
        } else {
            let first = usize::from(!self.global);
            let rows = views.iter().map(|view| cells(view).split_off(first)).collect();
            table::print(&HEADINGS[first..], rows, self.names.is_empty());
            overlaps.iter().for_each(|overlaps| print_overlaps(&views, overlaps));
        }
        Ok(Exit::Success)
    }
}

fn print_overlaps(views: &[View], overlaps: &[Vec<Overlap>]) {
    let mut told = Vec::new();
    line("");
    for (view, own) in views.iter().zip(overlaps) {
        let name = view.task.name();
        for Overlap { task, files } in own.iter().filter(|it| !told.contains(&&it.task)) {
            line(&format!("{name} and {task} would conflict in {}", some_of(files)));
        }
        told.push(name);
    }
    if overlaps.iter().all(Vec::is_empty) {
        line("No two tasks' commits conflict.");
    }
}

pub fn cells(view: &View) -> Vec<Cell> {
    let (task, spec) = (&view.task, &view.task.spec);
    let has_ended = task.session.worker.is_some()
        && task.live_worker().is_none()
        && !matches!(task.state(), State::Retired | State::Running | State::Merged);

    vec![
        spec.repo.root.to_string_lossy().into(),
        spec.name.as_str().into(),
        Cell::state(task.state()),
        Cell::verdict(view),
        format!("{}{}", display::agent(&spec.agent), if has_ended { " (ended)" } else { "" })
            .into(),
        display::age(task.since).into(),
        display::table_summary(view).into(),
    ]
}
