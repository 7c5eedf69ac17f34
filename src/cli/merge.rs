//! `fleet merge`: merges checked tasks into a local branch.

use std::io::{self, IsTerminal};
use std::num::NonZeroUsize;

use fleet_model::{Branch, MergeMethod};

use super::render::line;
use super::render::row::Row;
use super::retire::{self, Cleanup};
use super::{Exit, Out, Result};
use crate::display;
use crate::error::{Code, Error};
use crate::ledger::Retired;
use crate::ops::context::View;
use crate::ops::merge::{self, MergeRequest, MessageChoice};
use crate::ops::recovery::RetireMode;
use crate::ops::{lookup, run, tickets};

/// Merge checked tasks into their target branch, if the checks pass on the result.
///
/// The tasks are merged in order and tested together. A task that conflicts or fails a check is left
/// out, and the others still land.
#[derive(clap::Args)]
pub struct Args {
    /// The tasks to merge
    #[arg(required = true, value_name = "NAME")]
    names: Vec<String>,
    /// The local branch to merge into. It then also gets any commits on the task's branch that are
    /// not the task's own [default: the branch that the task started from]
    #[arg(long, value_name = "BRANCH")]
    into: Option<String>,
    /// Make one commit of each task, instead of a merge commit
    #[arg(long)]
    squash: bool,
    /// Put each task's commits on top of the target, with no merge commit
    #[arg(long, conflicts_with_all = ["squash", "message", "edit"])]
    rebase: bool,
    /// The message of the merge commit or the squash [default for a squash: the messages of the
    /// task's commits]
    #[arg(short, long, value_name = "TEXT")]
    message: Option<String>,
    /// Edit the message first, in git's editor
    #[arg(long)]
    edit: bool,
    /// First verify a task that is only claimed [default: on a terminal]
    #[arg(long)]
    verify: bool,
    /// How many tasks may be tested together; with 1, each is tested alone [default: 16]
    #[arg(long, value_name = "N")]
    merge_batch: Option<NonZeroUsize>,
    /// Retire each task that is merged
    #[arg(long)]
    retire: bool,
    /// Also delete the branch of each task that is retired
    #[arg(long, requires = "retire")]
    delete_branch: bool,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let request = self.request(out)?;
        let cx = out.context()?;
        let tasks = lookup::find_tasks(&cx, &self.names, Retired::Include)?;
        // Each result is reported as soon as that task's merge has ended.
        let mut views = merge::merge_all(&cx, tasks, &request, |view| {
            tickets::update_ticket_or_warn(&cx, &view.task);
            if !out.json {
                line(&format!("{}: {}", view.task.name(), describe(view, request.verifies)));
            }
        })?;
        run::start_ready_tasks(&cx);
        let mut exit = Exit::worst(&views, Exit::by_verdict);

        let is_due = |view: &&View| self.retire && view.refusal.is_none() && view.task.is_merged();
        let merged: Vec<_> = views.iter().filter(is_due).map(|view| view.task.clone()).collect();
        let cleanup = Cleanup {
            mode: RetireMode::IfSafe,
            deletes_branches: self.delete_branch,
            covers_retired: false,
        };
        let cleaned = cleanup.run(&cx, &merged, out)?;
        // Exit code 3 would say that the work is not merged.
        if cleaned.iter().any(|it| it.view.refusal.is_some() || it.has_kept_a_branch()) {
            exit = exit.max(Exit::Attention);
        }
        if out.json {
            // The rows follow the order of the command line, whatever the order of merging.
            views.sort_by_key(|view| {
                self.names.iter().position(|name| name == view.task.name().as_str())
            });
            out.rows(views.iter().map(|view| {
                match cleaned.iter().find(|it| it.view.task.id == view.task.id) {
                    Some(it) => cleanup.with_branches(retire::row(&cx.ledger, &it.view), it),
                    None => Row::of(view),
                }
                .with_landing()
            }));
        }
        Ok(exit)
    }

    fn request(&self, out: Out) -> Result<MergeRequest> {
        if let Some(text) = &self.message {
            if text.trim().is_empty() {
                return Err(Error::new(Code::Usage, "the message is empty"));
            }
            if self.names.len() > 1 {
                let error = Error::new(Code::Usage, "one message cannot describe several tasks");
                return Err(error.hint("merge them one at a time, or use --edit"));
            }
        }
        let on_terminal = !out.json && io::stdin().is_terminal() && io::stdout().is_terminal();
        Ok(MergeRequest {
            into: self.into.clone().map(Branch),
            method: MergeMethod::from_flags(self.squash, self.rebase),
            message: MessageChoice { text: self.message.clone(), is_edited: self.edit },
            verifies: self.verify || on_terminal,
            batch: self.merge_batch,
        })
    }
}

/// Says how the merge ended. If the command verifies, a rejection is shown with its checks' output.
fn describe(view: &View, verifies: bool) -> String {
    if verifies && view.refusal.is_some() && view.rejection().is_some() {
        let rejected = View { refusal: None, ..view.clone() };
        return format!("not merged: {}", display::verification(&rejected));
    }
    display::merge_result(view)
}
