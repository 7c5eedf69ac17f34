//! `fleet resume`: starts a new worker for tasks whose worker has ended.

use super::render::row::Row;
use super::render::{line, note};
use super::{Exit, Out, Result};
use crate::ops::worker::{self, Restart, Resumed};
use crate::ops::{lookup, run};

/// Restart workers that were lost or settled, continuing their conversations
#[derive(clap::Args)]
pub struct Args {
    /// The tasks to resume [default: all whose worker was lost, as in a crash or reboot]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Start again from the task's brief, without the earlier conversation
    #[arg(long)]
    afresh: bool,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        if lookup::current_advisor(&cx)
            .is_ok_and(|advisor| advisor.live_goal().is_some_and(|goal| goal.is_abandoned))
        {
            note("The goal's driver has died, and only `fleet goal resume` continues it.");
        }
        let mut tasks = lookup::tasks_to_change(&cx, &self.names)?;
        if self.names.is_empty() {
            tasks.retain(|task| task.is_interrupted());
        }
        if tasks.is_empty() {
            note("No task is lost. To resume a settled one, name it.");
        }
        let mut rows = Vec::new();
        let mut exit = Exit::Success;
        for task in &tasks {
            let restart = if self.afresh { Restart::FromBrief } else { Restart::KeepConversation };
            let (view, resumed) = if task.awaits_earlier_tasks() {
                let view = run::start_if_ready(&cx, task)?;
                let resumed = view.refusal.is_none().then_some(Resumed::Afresh);
                (view, resumed)
            } else {
                worker::resume(&cx, task, restart)?
            };
            if !out.json {
                let outcome = match &view.refusal {
                    Some(reason) => format!("refused: {reason}"),
                    None => describe(resumed).into(),
                };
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

/// Says how a task was resumed. `None` means that no new worker was needed.
pub fn describe(resumed: Option<Resumed>) -> &'static str {
    match resumed {
        Some(Resumed::Conversation) => "resumed with its conversation",
        Some(Resumed::Afresh) => "started afresh from the brief, without an earlier conversation",
        None => "it has a worker already",
    }
}
