use serde_json::json;

use super::render::{line, table};
use super::{Exit, Out, Result, next, note, status};
use crate::briefs::{self, Primer};
use crate::display;
use crate::ops::context::{self, Context};
use crate::ops::run::{self, Next};
use crate::ops::{lookup, main_agent};
use fleet_model::Action;
use fleet_model::text::one_line;

/// A main agent pays for each line in every request.
const TASKS_SHOWN: usize = 25;
const WIDTH: usize = 160;

/// Print what a fresh main agent needs: the table, the owner's notes and the next actions
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        if out.json {
            let rows: Vec<_> = by_urgency(&cx)?.iter().map(next::row).collect();
            out.document(&json!({ "tasks": rows, "notes": main_agent::list_notes(&cx, )? }));
        } else {
            line(briefs::prime(primer(&cx)?, false).trim_end());
        }
        main_agent::acknowledge(cx.env());
        Ok(Exit::Success)
    }
}

fn by_urgency(cx: &Context) -> Result<Vec<Next>> {
    let mut all = run::next_actions(&cx, lookup::find_tasks(&cx, &[], false)?)?;
    all.sort_by_key(|next| next.view.task.urgency());
    Ok(all)
}

pub fn primer(cx: &Context) -> Result<Primer> {
    let (repo, all) = (cx.repo_paths()?, by_urgency(cx)?);
    let shown = &all[..all.len().min(TASKS_SHOWN)];
    let rows = shown.iter().map(|next| status::cells(&next.view).split_off(1)).collect();
    let table = table::layout(&status::HEADINGS[1..], rows, Some(WIDTH), false);
    let due = shown.iter().filter(|it| {
        !next::is_waited_for(it)
            && !matches!(it.action, Action::Queue(_))
            && !it.view.task.is_left_to_advisor()
    });
    let waiting =
        all.iter().any(|it| next::is_waited_for(it) && !it.view.task.is_left_to_advisor());
    let actions = due.map(|it| one_line(&next::describe(it), 3 * WIDTH));
    Ok(Primer {
        repo: repo.root.display().to_string(),
        tally: display::tally(&all.iter().map(|next| &next.view.task).collect::<Vec<_>>()),
        table: if all.is_empty() { String::new() } else { table.trim_end().into() },
        left_out: all.len() - shown.len(),
        notes: main_agent::list_notes(&cx)?.iter().map(note::describe).collect(),
        actions: actions
            .chain(waiting.then(|| "for those that are running: fleet wait --verify".into()))
            .collect(),
        is_driven: context::is_driven(&cx.ledger, &repo)?,
    })
}
