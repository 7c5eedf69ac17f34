//! `fleet settle`: ends workers, and keeps their worktrees.

use super::render::note;
use super::{Exit, Out, Result};
use crate::ops::context::refuse;
use crate::ops::worker::EndWorker;
use crate::ops::{goal, lookup, worker};

/// End idle workers and close their panes; the worktrees stay
#[derive(clap::Args)]
pub struct Args {
    /// The tasks whose workers to end
    #[arg(value_name = "NAME", required_unless_present = "all", conflicts_with = "all")]
    names: Vec<String>,
    /// Settle every task that is not retired, and is not in a live goal
    #[arg(long)]
    all: bool,
    /// Also end a worker that is in the middle of a turn, waiting at a dialog, or named and in a
    /// live goal
    #[arg(long)]
    force: bool,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        let tasks = lookup::tasks_to_change(&cx, &self.names)?;
        let when = if self.force { EndWorker::AtOnce } else { EndWorker::IfIdle };
        let mut views = Vec::new();
        for task in tasks {
            match goal::why_not_settle(&cx.ledger, &task)? {
                Some(reason) if self.all => note(&format!("{}: left alone: {reason}", task.name())),
                Some(reason) if !self.force => views.push(refuse(&cx, task, reason)?),
                _ => views.push(worker::settle(&cx, &task, when)?),
            }
        }
        out.outcomes(&views, |_| "settled".into());
        Ok(Exit::worst(&views, Exit::by_refusal))
    }
}
