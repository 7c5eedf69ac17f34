//! `fleet status`: the table of tasks. `prime` and `goal status` show the same columns.

use fleet_model::text::some_of;
use fleet_model::{State, Task};
use serde_json::json;

use super::render::row::Row;
use super::render::table::{self, Cell, LongRows};
use super::render::{line, note};
use super::undriven::StoppedRun;
use super::{Exit, Out, Result};
use crate::display;
use crate::ledger::{Retired, Unreadable};
use crate::ops::context::{Context, View, views_of};
use crate::ops::inspect::{Overlap, behind, overlaps};
use crate::ops::landing::PrRefresh;
use crate::ops::{landing, lookup};

/// The headings of the columns that `cells` returns.
pub const HEADINGS: [&str; 6] = ["TASK", "STATE", "VERDICT", "AGENT", "FOR", "SUMMARY"];

/// What `status --json` prints.
#[derive(serde::Serialize)]
struct Document {
    tasks: Vec<Row>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unreadable: Vec<Unreadable>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    stopped_runs: Vec<StoppedRun>,
}

/// Show a table of the tasks and what each is doing
#[derive(clap::Args, Default)]
pub struct Args {
    /// The tasks to show [default: all that are not retired]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Include retired tasks
    #[arg(long)]
    retired: bool,
    /// Show every repository's tasks
    #[arg(long)]
    global: bool,
    /// Predict which tasks will conflict with each other, by a trial merge of their commits
    #[arg(long)]
    overlaps: bool,
    /// Print one short line for a status bar, or an empty line if there are no tasks
    #[arg(long, conflicts_with = "overlaps")]
    line: bool,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = if self.line { out.read_only_context()? } else { out.context()? };
        let tasks = self.find_tasks(&cx)?;
        if self.line {
            print_tally(&cx, tasks, out)?;
            return Ok(Exit::Success);
        }
        let views = views_of(&cx, landing::refresh_prs(&cx, tasks, PrRefresh::Stale)?)?;
        let overlaps = if self.overlaps { Some(self.find_overlaps(&cx, &views)?) } else { None };
        let stopped_runs = StoppedRun::among(&cx.ledger, views.iter().map(|view| &view.task))?;
        if out.json {
            let behind = behind(&cx, &views)?;
            let row = |(index, view): (usize, &View)| {
                Row::of(view)
                    .with("behind", behind[index])
                    .with_optional("overlaps", overlaps.as_ref().map(|all| &all[index]))
            };
            let rows = views.iter().enumerate().map(row).collect();
            out.document(&Document { tasks: rows, unreadable: cx.unreadable(), stopped_runs });
        } else if views.is_empty() {
            note("No tasks. Start one with `fleet spawn --prompt TEXT`.");
        } else {
            self.print_table(&views);
            if let Some(overlaps) = &overlaps {
                print_overlaps(&views, overlaps);
            }
            for run in &stopped_runs {
                let place =
                    if self.global { format!("{}: ", run.repo.display()) } else { String::new() };
                line(&format!("\n{place}{}", run.describe()));
            }
        }
        Ok(Exit::Success)
    }

    fn find_tasks(&self, cx: &Context) -> Result<Vec<Task>> {
        if self.global {
            let mut tasks = lookup::tasks_everywhere(
                cx,
                if self.retired { Retired::Include } else { Retired::Exclude },
            )?;
            if !self.names.is_empty() {
                tasks.retain(|task| self.names.iter().any(|name| name == task.name().as_str()));
            }
            return Ok(tasks);
        }
        // A status bar runs in any folder, so being outside a repository is not an error for it.
        if self.line && cx.repo().is_err() {
            return Ok(Vec::new());
        }
        lookup::find_tasks(
            cx,
            &self.names,
            if self.retired { Retired::Include } else { Retired::Exclude },
        )
    }

    /// Returns the conflicts of each of `views`. Named tasks are compared with unnamed ones too.
    fn find_overlaps(&self, cx: &Context, views: &[View]) -> Result<Vec<Vec<Overlap>>> {
        if self.names.is_empty() {
            return overlaps(cx.env(), views, views);
        }
        let all = views_of(cx, lookup::find_tasks(cx, &[], Retired::Exclude)?)?;
        overlaps(cx.env(), views, &all)
    }

    fn print_table(&self, views: &[View]) {
        let mut headings = HEADINGS.to_vec();
        let mut rows: Vec<_> = views.iter().map(cells).collect();
        if self.global {
            headings.insert(0, "REPO");
            for (row, view) in rows.iter_mut().zip(views) {
                row.insert(0, view.task.spec.repo.root.to_string_lossy().into());
            }
        }
        // Naming a task is the way to read its whole summary.
        let long_rows = if self.names.is_empty() { LongRows::Cut } else { LongRows::Wrap };
        table::print(&headings, rows, long_rows);
    }
}

/// Prints the one-line summary for `--line`.
fn print_tally(cx: &Context, tasks: Vec<Task>, out: Out) -> Result<()> {
    let tally = display::tally(&tasks.iter().collect::<Vec<_>>());
    if out.json {
        let rows: Vec<_> = views_of(cx, tasks)?.iter().map(Row::of).collect();
        out.document(&json!({ "tasks": rows, "line": tally }));
    } else {
        line(&tally);
    }
    Ok(())
}

/// Prints each pair of conflicting tasks once. `overlaps` has an entry for each of `views`.
fn print_overlaps(views: &[View], overlaps: &[Vec<Overlap>]) {
    let mut reported = Vec::new();
    line("");
    for (view, own) in views.iter().zip(overlaps) {
        let name = view.task.name();
        for Overlap { task, files } in own.iter().filter(|other| !reported.contains(&&other.task)) {
            line(&format!("{name} and {task} would conflict in {}", some_of(files)));
        }
        reported.push(name);
    }
    if overlaps.iter().all(Vec::is_empty) {
        line("No two tasks' commits conflict.");
    }
}

/// Returns the task's row under `HEADINGS`.
pub fn cells(view: &View) -> Vec<Cell> {
    let (task, spec) = (&view.task, &view.task.spec);
    let worker_has_ended = task.session.worker.is_some()
        && task.live_worker().is_none()
        && !matches!(task.state(), State::Retired | State::Running | State::Merged);

    vec![
        spec.name.as_str().into(),
        Cell::state(task.state()),
        Cell::verdict(view),
        format!("{}{}", display::worker(task), if worker_has_ended { " (ended)" } else { "" })
            .into(),
        display::age(task.since).into(),
        display::table_summary(view).into(),
    ]
}
