use super::render::row::Row;
use super::render::{line, note};
use super::{Exit, Out, Result};
use crate::ops::context::{Context, View};
use crate::ops::{landing, lookup, retire, tickets, worktree};
use fleet_model::MessageId;
use fleet_model::text::some_paths;

/// Remove checked tasks' worktrees, and keep their branches; with no name, list them
#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "NAME", conflicts_with = "all")]
    names: Vec<String>,
    /// Every task that can be retired
    #[arg(long)]
    all: bool,
    /// Retire whatever the state, after saving all work under refs/fleet/rescue/
    #[arg(long, requires = "names", conflicts_with = "all")]
    abandon: bool,
}

impl Args {
    pub fn run(mut self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        let only_lists = self.names.is_empty() && !self.all;
        let dropped =
            if self.abandon { retire::drop_unreadable(&cx, &self.names)? } else { Vec::new() };
        for task in &dropped {
            note(&format!(
                "{}: dropped from the table; its worktree and branch stay, and `fleet doctor` shows where",
                task.name
            ));
            self.names.retain(|name| *name != task.name);
        }
        let tasks = match self.names.is_empty() {
            true if !dropped.is_empty() => Vec::new(),
            true if only_lists => lookup::find_tasks(&cx, &[], false)?,
            _ => lookup::tasks_to_change(&cx, &self.names)?,
        };
        let tasks = landing::refresh_prs(&cx, tasks, true)?;
        if tasks.is_empty() && dropped.is_empty() && !out.json {
            note("No tasks.");
        }
        if only_lists {
            return list(&retire::with_retire_refusals(&cx, tasks)?, out);
        }
        let mut views = Vec::new();
        for task in &tasks {
            let view = retire::retire(&cx, task, self.abandon)?;
            tickets::update_ticket_or_warn(&cx, &view.task);
            if !out.json {
                line(&describe(&cx, &view));
            }
            views.push(view);
        }
        if out.json {
            out.rows(views.iter().map(|view| row(&cx, view)));
        }
        Ok(Exit::worst(&views, Exit::by_refusal))
    }
}

fn list(views: &[View], out: Out) -> Result<Exit> {
    if out.json {
        out.rows(views.iter().map(|view| Row::of(view).with("retirable", view.refusal.is_none())));
    } else {
        for View { task, refusal, .. } in views {
            let name = task.name();
            line(&match refusal {
                Some(reason) => format!("{name}: would be kept: {reason}"),
                None => format!("{name}: can be retired: fleet retire {name}"),
            });
        }
    }
    Ok(Exit::Success)
}

pub fn row(cx: &Context, view: &View) -> Row {
    let archive = Some(worktree::archive_of(&cx.ledger, &view.task)).filter(|dir| dir.exists());
    let rescue_refs = view.task.retirement().map(|it| it.rescue_refs.clone()).unwrap_or_default();
    Row::of(view).with("archive", archive).with("rescue_refs", rescue_refs)
}

fn describe(cx: &Context, view: &View) -> String {
    let (task, name) = (&view.task, view.task.name());
    let Some(retirement) = task.retirement() else {
        return format!("{name}: kept: {}", view.refusal.as_deref().unwrap_or_default());
    };
    if !task.spec.has_branch() {
        return format!("{name}: retired");
    }
    let outcome = if retire::has_its_branch(cx.env(), task) { "stays" } else { "had been deleted" };
    let mut text = format!("{name}: retired; the branch {} {outcome}", task.spec.branch);
    text.extend(
        retirement.rescue_refs.iter().map(|reference| format!("\n  rescued   {reference}")),
    );
    let names: Vec<_> =
        retirement.keep.iter().filter(|path| !MessageId::names_a_file(path)).collect();
    if !names.is_empty() {
        text += &format!(
            "\n  archived  {} in {}",
            some_paths(&names),
            worktree::archive_of(&cx.ledger, task).display()
        );
    }
    text
}
