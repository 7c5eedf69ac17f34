use super::render::line;
use super::render::row::Row;
use super::{Exit, Out, Result};
use crate::display;
use crate::ops::context::View;
use crate::ops::lookup;
use crate::ops::merge::{self, MergeRequest};
use crate::ops::tickets;
use fleet_model::Branch;

/// Merge checked tasks one at a time; the target moves only if the checks pass on the result
#[derive(clap::Args)]
pub struct Args {
    #[arg(required = true, value_name = "NAME")]
    names: Vec<String>,
    /// A local branch, which may also get commits that are not the task's [default: the one that it came from]
    #[arg(long, value_name = "BRANCH")]
    into: Option<String>,
    /// Make one commit of each task, in place of a merge commit
    #[arg(long)]
    squash: bool,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let (cx, request) =
            (out.context()?, MergeRequest { into: self.into.map(Branch), squash: self.squash });
        let views =
            merge::merge_all(&cx, lookup::find_tasks(&cx, &self.names, true)?, &request, |view| {
                tickets::update_ticket_or_warn(&cx, &view.task);
                if !out.json {
                    line(&format!("{}: {}", view.task.name(), display::merge_result(view)));
                }
            })?;
        if out.json {
            let named =
                |view: &&View| self.names.iter().position(|name| name == view.task.name().as_str());
            let mut in_order: Vec<_> = views.iter().collect();
            in_order.sort_by_key(named);
            out.rows(in_order.into_iter().map(|view| Row::of(view).with_landing()));
        }
        Ok(Exit::worst(&views, Exit::by_verdict))
    }
}
