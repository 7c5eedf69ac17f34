//! `fleet merge`: merges checked tasks into a local branch.

use fleet_model::Branch;

use super::render::line;
use super::render::row::Row;
use super::{Exit, Out, Result};
use crate::display;
use crate::ledger::Retired;
use crate::ops::context::View;
use crate::ops::merge::{self, MergeRequest};
use crate::ops::{lookup, run, tickets};

/// Merge checked tasks into their target branch, if the checks pass on the result.
///
/// Tasks are merged one at a time. If a merge conflicts or fails a check, the target branch does
/// not move for that task.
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
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        let request = MergeRequest { into: self.into.map(Branch), squash: self.squash };
        let tasks = lookup::find_tasks(&cx, &self.names, Retired::Include)?;
        // Each result is reported as soon as that task's merge has ended.
        let views = merge::merge_all(&cx, tasks, &request, |view| {
            tickets::update_ticket_or_warn(&cx, &view.task);
            if !out.json {
                line(&format!("{}: {}", view.task.name(), display::merge_result(view)));
            }
        })?;
        run::start_ready_tasks(&cx);
        if out.json {
            // The rows follow the order of the command line, whatever the order of merging.
            let position =
                |view: &&View| self.names.iter().position(|name| name == view.task.name().as_str());
            let mut in_order: Vec<_> = views.iter().collect();
            in_order.sort_by_key(position);
            out.rows(in_order.into_iter().map(|view| Row::of(view).with_landing()));
        }
        Ok(Exit::worst(&views, Exit::by_verdict))
    }
}
