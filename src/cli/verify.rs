//! `fleet verify`: tests a worker's claim that its task is done.

use super::render::line;
use super::render::row::Row;
use super::{Exit, Out, Result};
use crate::display;
use crate::ops::{lookup, review};

/// Check a task's work, instead of trusting the worker's word that it is done.
///
/// The work must be committed, with nothing uncommitted left over, must stay within the task's
/// scope, and must pass the task's checks.
#[derive(clap::Args)]
pub struct Args {
    /// The tasks to verify
    #[arg(required = true, value_name = "NAME")]
    names: Vec<String>,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        let mut views = Vec::new();
        for task in lookup::tasks_to_change(&cx, &self.names)? {
            let view = review::verify(&cx, &task)?;
            if !out.json {
                line(&format!("{}: {}", task.name(), display::verification(&view)));
            }
            views.push(view);
        }
        if out.json {
            out.rows(views.iter().map(|view| Row::of(view).with_checks(view)));
        }
        Ok(Exit::worst(&views, Exit::by_verdict))
    }
}
