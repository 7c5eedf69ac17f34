use super::render::line;
use super::render::row::Row;
use super::{Exit, Out, Result};
use crate::model::Branch;
use crate::words;

/// Merge checked tasks one at a time; the target moves only if the checks pass on the result
#[derive(clap::Args)]
pub struct Args {
    #[arg(required = true, value_name = "NAME")]
    names: Vec<String>,
    /// A local branch [default: the one that the task came from]
    #[arg(long, value_name = "BRANCH")]
    into: Option<String>,
    /// Make one commit of each task, in place of a merge commit
    #[arg(long)]
    squash: bool,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let (fleet, into) = (out.fleet()?, self.into.map(Branch));
        let mut views = Vec::new();
        for task in fleet.tasks(&self.names, true)? {
            let view = fleet.merge(&task, into.as_ref(), self.squash)?;
            fleet.post_or_warn(&view.task);
            if !out.json {
                line(&format!("{}: {}", task.name(), words::merger(&view)));
            }
            views.push(view);
        }
        if out.json {
            out.rows(views.iter().map(|view| Row::of(view).with_landing(view)));
        }
        Ok(Exit::worst(&views, Exit::by_verdict))
    }
}
