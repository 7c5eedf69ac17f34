use super::render::line;
use super::{Exit, Out, Result};
use crate::ledger::Entry;
use crate::ops::inspect;
use fleet_model::Cursor;

/// Print what has happened, one event a line
#[derive(clap::Args)]
pub struct Args {
    /// Keep printing as more happens
    #[arg(long, short)]
    follow: bool,
    /// Start after this cursor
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
        inspect::follow_events(
            &cx,
            self.after.unwrap_or_default(),
            self.global,
            self.follow,
            print,
        )?;
        Ok(Exit::Success)
    }
}
