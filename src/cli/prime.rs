//! `fleet prime`: prints the primer, a summary that brings a main agent up to date.

use fleet_model::Action;
use fleet_model::text::one_line;
use serde_json::json;

use super::render::line;
use super::render::table::{self, Colour};
use super::undriven::StoppedRun;
use super::{Exit, Out, Result, next, note, status};
use crate::briefs::{self, Primer};
use crate::display;
use crate::ledger::Retired;
use crate::ops::context::{self, Context};
use crate::ops::run::{self, NextAction};
use crate::ops::{lookup, main_agent};

/// The primer is kept short, because a main agent pays for each line of it in every later request.
const TASKS_SHOWN: usize = 25;
/// The width of the table, in columns.
const WIDTH: usize = 160;

/// Bring a main agent up to date: print the tasks, your notes and the next actions.
///
/// A main agent is a Claude Code or Codex session that runs fleet for you.
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        if out.json {
            let rows: Vec<_> = by_urgency(&cx)?.iter().map(next::row).collect();
            out.document(&json!({ "tasks": rows, "notes": main_agent::list_notes(&cx)? }));
        } else {
            line(briefs::prime(primer(&cx)?).trim_end());
        }
        main_agent::acknowledge_rollover(cx.env());
        Ok(Exit::Success)
    }
}

/// Gathers what the primer says: the most urgent tasks, the notes, and what to do next.
pub fn primer(cx: &Context) -> Result<Primer> {
    let repo = cx.repo_paths()?;
    let all = by_urgency(cx)?;
    let shown = &all[..all.len().min(TASKS_SHOWN)];
    let rows = shown.iter().map(|next| status::cells(&next.view)).collect();
    let table = table::layout(&status::HEADINGS, rows, Some(WIDTH), Colour::Off);

    let mut actions: Vec<_> = shown
        .iter()
        .filter(|next| needs_action(next))
        .map(|next| one_line(&next::describe(next), 3 * WIDTH))
        .collect();
    if all.iter().any(|next| next::is_waited_for(next) && !next.view.task.is_left_to_advisor()) {
        actions.push("for those that are running: fleet wait --verify".into());
    }
    let stopped_runs = StoppedRun::among(&cx.ledger, all.iter().map(|next| &next.view.task))?;
    actions.extend(stopped_runs.iter().map(StoppedRun::describe));
    Ok(Primer {
        repo: repo.root.display().to_string(),
        tally: display::tally(&all.iter().map(|next| &next.view.task).collect::<Vec<_>>()),
        table: if all.is_empty() { String::new() } else { table.trim_end().into() },
        left_out: all.len() - shown.len(),
        notes: main_agent::list_notes(cx)?.iter().map(note::describe).collect(),
        actions,
        is_driven: context::is_driven(&cx.ledger, &repo)?,
    })
}

/// Returns every task with its next action, the most urgent task first.
fn by_urgency(cx: &Context) -> Result<Vec<NextAction>> {
    let mut all = run::next_actions(cx, lookup::find_tasks(cx, &[], Retired::Exclude)?)?;
    all.sort_by_key(|next| next.view.task.urgency());
    Ok(all)
}

/// Whether the main agent has something to do about the task, other than wait.
fn needs_action(next: &NextAction) -> bool {
    !next::is_waited_for(next)
        && !matches!(next.action, Action::Queue(_))
        && !next.view.task.is_left_to_advisor()
}
