use super::render::row::Row;
use super::{Exit, Out, Result};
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
        let fleet = out.context()?;
        let task = fleet.task_to_change(&self.name)?;
        if self.retry {
            fleet.renew_budget(&task)?;
        }
        let (view, repair) = fleet.repair(&task)?;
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
