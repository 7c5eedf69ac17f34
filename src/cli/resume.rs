use super::render::row::Row;
use super::render::{line, note};
use super::{Exit, Out, Result};
use crate::ops::lookup;
use crate::ops::worker::{self, Resumed};

/// Restart lost or settled workers, with their own conversations
#[derive(clap::Args)]
pub struct Args {
    /// [default: all that are lost]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Start from the brief, without the conversation
    #[arg(long)]
    afresh: bool,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        if lookup::current_advisor(&cx)
            .is_ok_and(|advisor| advisor.live_goal().is_some_and(|goal| goal.is_abandoned))
        {
            super::render::note(
                "The goal's driver has died, and only `fleet goal resume` continues it.",
            );
        }
        let mut tasks = lookup::tasks_to_change(&cx, &self.names)?;
        tasks.retain(|task| !self.names.is_empty() || task.is_interrupted());
        if tasks.is_empty() {
            note("No task is lost. To resume a settled one, name it.");
        }
        let (mut rows, mut exit) = (Vec::new(), Exit::Success);
        for task in &tasks {
            let (view, resumed) = worker::resume(&cx, task, self.afresh)?;
            if !out.json {
                let outcome = view
                    .refusal
                    .as_ref()
                    .map_or(describe(resumed).into(), |reason| format!("refused: {reason}"));
                line(&format!("{}: {outcome}", task.name()));
            }
            exit = exit.max(Exit::by_refusal(&view));
            rows.push(Row::of(&view).with("resumed", resumed));
        }
        if out.json {
            out.rows(rows);
        }
        Ok(exit)
    }
}

pub fn describe(resumed: Option<Resumed>) -> &'static str {
    match resumed {
        Some(Resumed::Conversation) => "resumed with its conversation",
        Some(Resumed::Afresh) => "started afresh from the brief, without an earlier conversation",
        None => "it has a worker already",
    }
}
