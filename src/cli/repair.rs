use super::render::row::Row;
use super::{Exit, Out, Result};
use crate::ops::{landing, lookup};
use fleet_model::{Repair, State};

/// Send a task back with its findings, its conflict or a reminder, as far as its budget goes
#[derive(clap::Args)]
pub struct Args {
    name: String,
    /// Give it a new budget first
    #[arg(long)]
    retry: bool,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        let task = lookup::task_to_change(&cx, &self.name)?;
        if self.retry {
            landing::renew_budget(&cx.ledger, &task)?;
        }
        let (view, repair) = landing::send_back(&cx, &task)?;
        if out.json {
            out.rows([Row::of(&view).with("repair", repair)]);
        } else {
            out.outcomes(std::slice::from_ref(&view), |view| match repair {
                Some(Repair::Reminder) => "reminded of the envelope".into(),
                Some(Repair::Findings) => "sent back with the findings".into(),
                Some(Repair::Conflict) => "a repair worker is resolving the conflict".into(),
                Some(Repair::Rebuild) => {
                    "a new worker is building it again, on the new base".into()
                }
                None => format!("failed: {}", view.task.summary()),
            });
        }
        Ok(if view.task.state() == State::Failed {
            Exit::Attention
        } else {
            Exit::by_refusal(&view)
        })
    }
}
