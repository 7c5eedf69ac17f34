//! `fleet settle`: ends workers, and keeps their worktrees.

use super::{Exit, Out, Result};
use crate::ops::worker::EndWorker;
use crate::ops::{lookup, worker};

/// End idle workers and close their panes; the worktrees stay
#[derive(clap::Args)]
pub struct Args {
    /// The tasks whose workers to end
    #[arg(value_name = "NAME", required_unless_present = "all", conflicts_with = "all")]
    names: Vec<String>,
    /// Settle every task that is not retired
    #[arg(long)]
    all: bool,
    /// Also end a worker that is in the middle of a turn, or waiting at a dialog
    #[arg(long)]
    force: bool,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        let tasks = lookup::tasks_to_change(&cx, &self.names)?;
        let views = tasks
            .iter()
            .map(|task| {
                worker::settle(
                    &cx,
                    task,
                    if self.force { EndWorker::AtOnce } else { EndWorker::IfIdle },
                )
            })
            .collect::<Result<Vec<_>>>()?;
        out.outcomes(&views, |_| "settled".into());
        Ok(Exit::worst(&views, Exit::by_refusal))
    }
}
