//! `fleet events`: prints the ledger's events.

use fleet_model::Cursor;

use super::render::line;
use super::{Exit, Out, Result};
use crate::ledger::Entry;
use crate::ops::inspect;

/// Print the history of the tasks, one event a line
#[derive(clap::Args)]
pub struct Args {
    /// Keep running, and print each new event
    #[arg(long, short)]
    follow: bool,
    /// Print only the events after this cursor, which is the number at the start of each line
    #[arg(long, value_name = "CURSOR")]
    after: Option<Cursor>,
    /// Show every repository's events
    #[arg(long)]
    global: bool,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let print = |entry: &Entry| {
            if out.json {
                return out.document(entry);
            }
            let Entry { cursor, at, task, event, state, summary, .. } = entry;
            line(&format!("{cursor:>5}  {at:.19}Z  {task}  {event}  [{state}] {summary}"));
        };
        let cx = out.context()?;
        let after = self.after.unwrap_or_default();
        inspect::follow_events(&cx, after, self.global, self.follow, print)?;
        Ok(Exit::Success)
    }
}
