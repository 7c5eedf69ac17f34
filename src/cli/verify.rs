use super::render::line;
use super::render::row::Row;
use super::{Exit, Out, Result};
use crate::display;

/// Check a task's work: its commits, a clean tree, its scope, then its checks
#[derive(clap::Args)]
pub struct Args {
    #[arg(required = true, value_name = "NAME")]
    names: Vec<String>,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let fleet = out.context()?;
        let mut views = Vec::new();
        for task in fleet.tasks_to_change(&self.names)? {
            let view = fleet.verify(&task)?;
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
