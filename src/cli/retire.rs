//! `fleet retire`: removes the worktrees of finished tasks, or lists which tasks can be retired.

use fleet_model::text::some_paths;
use fleet_model::{MessageId, Task};

use super::render::row::Row;
use super::render::{line, note};
use super::{Exit, Out, Result};
use crate::ledger::{Ledger, Retired};
use crate::ops::context::{Context, View, view_of};
use crate::ops::landing::{BranchFate, PrRefresh};
use crate::ops::recovery::RetireMode;
use crate::ops::{landing, lookup, retire, tickets, worktree};

/// Clean up finished tasks: end the worker, remove the worktree, keep the branch.
///
/// A task whose work is not checked is kept, unless you pass --abandon. With no NAME, no --all and
/// no --delete-branch, this only lists which tasks can be retired.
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
    /// Also delete each branch whose work is in its target, or is saved because the task was
    /// abandoned. With --all or with no NAME, this covers the tasks that are retired already
    #[arg(long)]
    delete_branch: bool,
}

impl Args {
    pub fn run(mut self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        let names_none = self.names.is_empty() && !self.all;
        let only_lists = names_none && !self.delete_branch;
        let covers_retired = self.delete_branch && self.names.is_empty();
        let dropped_any = self.abandon && self.drop_unreadable(&cx)?;
        let tasks = if dropped_any && self.names.is_empty() {
            // Every named task was dropped. Looking up no names would find all tasks.
            Vec::new()
        } else if only_lists {
            lookup::find_tasks(&cx, &[], Retired::Exclude)?
        } else if names_none {
            Vec::new()
        } else {
            lookup::tasks_to_change(&cx, &self.names)?
        };
        let tasks = landing::refresh_prs(&cx, tasks, PrRefresh::All)?;
        if tasks.is_empty() && !dropped_any && !covers_retired && !out.json {
            note("No tasks.");
        }
        if only_lists {
            return list(&retire::with_retire_refusals(&cx, tasks)?, out);
        }
        let mode = if self.abandon { RetireMode::Abandon } else { RetireMode::IfSafe };
        let cleanup = Cleanup { mode, deletes_branches: self.delete_branch, covers_retired };
        let results = cleanup.run(&cx, &tasks, out)?;
        if out.json {
            out.rows(results.iter().map(|it| cleanup.with_branches(row(&cx.ledger, &it.view), it)));
        } else if results.is_empty() && covers_retired {
            note("No retired task has a branch left.");
        }
        let exit = |it: &Cleaned| match it.has_kept_a_branch() && !covers_retired {
            true => Exit::Refused,
            false => Exit::by_refusal(&it.view),
        };
        Ok(results.iter().map(exit).max().unwrap_or(Exit::Success))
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

/// How `retire` and `merge --retire` clear tasks away.
pub struct Cleanup {
    pub mode: RetireMode,
    pub deletes_branches: bool,
    /// Whether the branches of all retired tasks are deleted, and not only those of the given tasks.
    pub covers_retired: bool,
}

/// A task after its cleanup, and what became of its branches.
pub struct Cleaned {
    pub view: View,
    pub branches: Vec<BranchFate>,
}

impl Cleaned {
    pub fn has_kept_a_branch(&self) -> bool {
        self.branches.iter().any(|fate| !fate.deleted)
    }
}

impl Cleanup {
    /// Retires the tasks and then deletes their branches, and prints each result unless the output is
    /// JSON. The branches come last, since a live task may need another task's branch.
    pub fn run(&self, cx: &Context, tasks: &[Task], out: Out) -> Result<Vec<Cleaned>> {
        // A branch that the user had before the task is deleted only if they name the task.
        let is_chosen = |task: &Task| match self.covers_retired {
            true => !task.spec.is_on_users_branch(),
            false => tasks.iter().any(|it| it.id == task.id),
        };
        let mut results = Vec::new();
        for task in tasks {
            if task.retirement().is_some() && !self.deletes_branches {
                cx.caller
                    .say(format!("{}: it was retired already, so nothing changes", task.name()));
            }
            let view = retire::retire(cx, task, self.mode)?;
            tickets::update_ticket_or_warn(cx, &view.task);
            if !out.json {
                line(&describe(cx, &view, self.deletes_branches && is_chosen(task)));
            }
            results.push(Cleaned { view, branches: Vec::new() });
        }
        if !self.deletes_branches {
            return Ok(results);
        }
        for (task, fate) in landing::delete_branches(cx, is_chosen, self.mode)? {
            if !out.json {
                let verb = if fate.deleted { "deleted" } else { "kept" };
                line(&format!(
                    "{}: {verb} the branch {}: {}",
                    task.name(),
                    fate.branch,
                    fate.reason
                ));
            }
            match results.iter_mut().find(|it| it.view.task.id == task.id) {
                Some(known) => known.branches.push(fate),
                None => results.push(Cleaned { view: view_of(cx, task)?, branches: vec![fate] }),
            }
        }
        Ok(results)
    }

    /// Adds to a JSON row what became of the task's branches, if they were to be deleted.
    pub fn with_branches(&self, row: Row, cleaned: &Cleaned) -> Row {
        row.with_optional("branches", self.deletes_branches.then_some(&cleaned.branches))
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
fn describe(cx: &Context, view: &View, deletes_branch: bool) -> String {
    let (task, name) = (&view.task, view.task.name());
    let Some(retirement) = task.retirement() else {
        return format!("{name}: kept: {}", view.refusal.as_deref().unwrap_or_default());
    };
    if !task.spec.has_branch() {
        return format!("{name}: retired");
    }
    let branch = &task.spec.branch;
    let mut text = match retire::has_its_branch(cx.env(), task) {
        true if deletes_branch => format!("{name}: retired"),
        true => format!("{name}: retired; the branch {branch} stays"),
        false => format!("{name}: retired; the branch {branch} had been deleted"),
    };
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
