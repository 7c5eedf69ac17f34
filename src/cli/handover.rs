use super::render::row::Row;
use super::{Exit, Out, Result, resume};
use crate::ops::{lookup, worker};
use fleet_model::ProfileName;

/// End a task's worker, and go on in the same worktree on another account
#[derive(clap::Args)]
pub struct Args {
    name: String,
    /// The account to move to [default: the one with the most room]
    #[arg(long)]
    profile: Option<ProfileName>,
    /// The agent to move to [default: the same, if one of its accounts has room]
    #[arg(long)]
    agent: Option<String>,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        let (view, resumed) = worker::handover(
            &cx,
            &lookup::task_to_change(&cx, &self.name)?,
            self.agent,
            self.profile,
        )?;
        if out.json {
            out.rows([Row::of(&view).with("resumed", resumed)]);
        } else {
            let profile = &view.task.spec.agent.profile;
            let moved = format!(
                "handed over to {} on {}, and {}",
                profile.agent,
                profile.name,
                resume::describe(resumed)
            );
            out.outcomes(std::slice::from_ref(&view), |_| moved.clone());
        }
        Ok(Exit::by_refusal(&view))
    }
}
