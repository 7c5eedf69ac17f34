use super::render::note;
use super::render::table::{self, Cell};
use super::{Exit, Out, Result, retire};
use crate::ops::View;

/// Print a line for each task: who did it, how far it is proven, and whether it is kept
#[derive(clap::Args)]
pub struct Args {
    /// [default: all, retired ones too]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let fleet = out.fleet()?;
        let views = fleet.assess(fleet.tasks(&self.names, true)?)?;
        if out.json {
            out.rows(views.iter().map(|view| retire::row(&fleet, view)));
        } else if views.is_empty() {
            note("No tasks.");
        } else {
            let headings = ["TASK", "AGENT", "PROFILE", "MODEL", "BRANCH", "VERDICT", "WORKTREE"];
            table::print(&headings, views.iter().map(cells).collect(), false);
        }
        Ok(Exit::Success)
    }
}

fn cells(view: &View) -> Vec<Cell> {
    let spec = &view.task.spec;
    let fate = match (view.task.retirement(), &view.refusal) {
        (Some(retirement), _) if retirement.abandoned => "retired: abandoned, and rescued".into(),
        (Some(_), _) => "retired".into(),
        (None, Some(reason)) => format!("kept: {reason}"),
        (None, None) => "kept: it can be retired".into(),
    };
    vec![
        spec.name.as_str().into(),
        spec.agent.name.as_str().into(),
        spec.agent.profile.as_str().into(),
        spec.agent.model.as_deref().unwrap_or("default").into(),
        spec.branch.0.as_str().into(),
        Cell::verdict(view),
        fate.into(),
    ]
}
