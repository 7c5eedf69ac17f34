//! `fleet retire`: removes the worktrees of finished tasks, or lists which tasks can be retired.

use fleet_model::MessageId;
use fleet_model::text::some_paths;

use super::render::row::Row;
use super::render::{line, note};
use super::{Exit, Out, Result};
use crate::ledger::{Ledger, Retired};
use crate::ops::context::{Context, View};
use crate::ops::landing::PrRefresh;
use crate::ops::recovery::RetireMode;
use crate::ops::{landing, lookup, retire, tickets, worktree};

/// Clean up finished tasks: end the worker, remove the worktree, keep the branch.
///
/// A task whose work is not checked is kept, unless you pass --abandon. With no NAME and no --all,
/// this only lists which tasks can be retired.
#[derive(clap::Args)]
pub struct Args {
    /// The tasks to retire
    #[arg(value_name = "NAME", conflicts_with = "all")]
    names: Vec<String>,
    /// Retire every task that can be retired
    #[arg(long)]
    all: bool,
    /// Give the tasks up, whatever their state. All their work is first saved under
    /// refs/fleet/rescue/
    #[arg(long, requires = "names", conflicts_with = "all")]
    abandon: bool,
}

impl Args {
    pub fn run(mut self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        let only_lists = self.names.is_empty() && !self.all;
        let dropped_any = self.abandon && self.drop_unreadable(&cx)?;
        let tasks = if dropped_any && self.names.is_empty() {
            // Every named task was dropped. Looking up no names would find all tasks.
            Vec::new()
        } else if only_lists {
            lookup::find_tasks(&cx, &[], Retired::Exclude)?
        } else {
            lookup::tasks_to_change(&cx, &self.names)?
        };
        let tasks = landing::refresh_prs(&cx, tasks, PrRefresh::All)?;
        if tasks.is_empty() && !dropped_any && !out.json {
            note("No tasks.");
        }
        if only_lists {
            return list(&retire::with_retire_refusals(&cx, tasks)?, out);
        }
        let mut views = Vec::new();
        for task in &tasks {
            let view = retire::retire(
                &cx,
                task,
                if self.abandon { RetireMode::Abandon } else { RetireMode::IfSafe },
            )?;
            tickets::update_ticket_or_warn(&cx, &view.task);
            if !out.json {
                line(&describe(&cx, &view));
            }
            views.push(view);
        }
        if out.json {
            out.rows(views.iter().map(|view| row(&cx.ledger, view)));
        }
        Ok(Exit::worst(&views, Exit::by_refusal))
    }

    /// Drops the named tasks whose events cannot be read, and removes them from `self.names`.
    /// Returns whether there were any.
    fn drop_unreadable(&mut self, cx: &Context) -> Result<bool> {
        let dropped = retire::drop_unreadable(cx, &self.names)?;
        for task in &dropped {
            note(&format!(
                "{}: dropped from the table; its worktree and branch stay, \
                 and `fleet doctor` shows where",
                task.name
            ));
            self.names.retain(|name| *name != task.name);
        }
        Ok(!dropped.is_empty())
    }
}

/// Says of each task whether it can be retired, and if not, why.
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

/// Returns the task's JSON row, with where its files were archived and its work was rescued.
pub fn row(ledger: &Ledger, view: &View) -> Row {
    let archive = Some(worktree::archive_of(ledger, &view.task)).filter(|dir| dir.exists());
    let rescue_refs = view.task.retirement().map(|retirement| retirement.rescue_refs.clone());
    Row::of(view).with("archive", archive).with("rescue_refs", rescue_refs.unwrap_or_default())
}

/// Says whether the task was retired, and what remains of it.
fn describe(cx: &Context, view: &View) -> String {
    let (task, name) = (&view.task, view.task.name());
    let Some(retirement) = task.retirement() else {
        return format!("{name}: kept: {}", view.refusal.as_deref().unwrap_or_default());
    };
    if !task.spec.has_branch() {
        return format!("{name}: retired");
    }
    let fate = if retire::has_its_branch(cx.env(), task) { "stays" } else { "had been deleted" };
    let mut text = format!("{name}: retired; the branch {} {fate}", task.spec.branch);
    text.extend(
        retirement.rescue_refs.iter().map(|reference| format!("\n  rescued   {reference}")),
    );
    // The brief and the follow-ups are archived too, but are not worth mentioning.
    let archived: Vec<_> =
        retirement.keep.iter().filter(|path| !MessageId::is_message_file(path)).collect();
    if !archived.is_empty() {
        text += &format!(
            "\n  archived  {} in {}",
            some_paths(&archived),
            worktree::archive_of(&cx.ledger, task).display()
        );
    }
    text
}
