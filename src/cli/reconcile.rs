use super::exit::Exit;
use super::render::Out;
use super::render::row::Row;
use super::run::ticket_number;
use crate::error::Result;
use crate::ops::tickets;
use fleet_model::{Branch, Number};

/// Record that a ticket was finished by hand; this verifies nothing
#[derive(clap::Args)]
pub struct Args {
    /// The ticket
    #[arg(value_name = "N", value_parser = ticket_number)]
    number: Number,
    /// The commit that finished it [default: the only one in the target that names the ticket]
    #[arg(long, value_name = "SHA")]
    commit: Option<String>,
    /// The branch that has it [default: its run's target, else the one checked out]
    #[arg(long, value_name = "BRANCH")]
    into: Option<String>,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        let views =
            [tickets::reconcile(&cx, self.number, self.commit.as_deref(), self.into.map(Branch))?];
        if out.json {
            out.rows(views.iter().map(|view| Row::of(view).with_landing()));
        } else {
            out.outcomes(&views, |view| view.task.summary());
        }
        Ok(Exit::worst(&views, Exit::by_refusal))
    }
}
