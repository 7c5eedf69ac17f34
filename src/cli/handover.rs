//! `fleet handover`: moves a task to another account or agent.

use fleet_model::ProfileName;

use super::render::row::Row;
use super::{Exit, Out, Result, resume};
use crate::ops::context::refuse;
use crate::ops::{goal, lookup, worker};

/// Move a task to another account or agent, for example at a usage limit.
///
/// This ends the task's worker, and starts a new worker in the same worktree.
#[derive(clap::Args)]
pub struct Args {
    /// The task to move
    name: String,
    /// The account to move to [default: the account with the most quota left for each worker]
    #[arg(long)]
    profile: Option<ProfileName>,
    /// The agent to move to [default: the same agent, if another of its accounts has quota left]
    #[arg(long)]
    agent: Option<String>,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        let task = lookup::task_to_change(&cx, &self.name)?;
        let (view, resumed) = match goal::why_not_hand_over(&cx.ledger, &task)? {
            Some(reason) => (refuse(&cx, task, reason)?, None),
            None => worker::handover(&cx, &task, self.agent, self.profile)?,
        };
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
