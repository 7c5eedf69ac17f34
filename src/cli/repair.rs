//! `fleet repair`: takes by hand the step with which a run sends a task back to a worker.

use fleet_model::text::counted;
use fleet_model::{Repair, State};

use super::render::row::Row;
use super::{Exit, Out, Result};
use crate::ops::{landing, lookup};

/// Send a task back to a worker, with what went wrong.
///
/// The worker gets the failed checks, the reviewer's findings or the merge conflict. If its reply
/// did not say whether the task is done, it gets a reminder.
///
/// A task can be sent back only a few times, which is its repair budget. After that, the task
/// fails.
#[derive(clap::Args)]
pub struct Args {
    /// The task to send back
    name: String,
    /// Reset the task's repair budget first, so that it can be sent back again
    #[arg(long)]
    retry: bool,
    /// Give the worker the open review threads of its pull request, by you and the repository's collaborators. This uses
    /// no repair, and fleet answers no thread
    #[arg(long, conflicts_with = "retry")]
    comments: bool,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        let task = lookup::task_to_change(&cx, &self.name)?;
        if self.comments {
            let (view, threads) = landing::send_review_threads(&cx, &task)?;
            if out.json {
                out.rows([Row::of(&view).with("threads", threads)]);
            } else {
                out.outcomes(std::slice::from_ref(&view), |_| {
                    format!(
                        "sent back with {}: fleet wait {} --verify",
                        counted(threads, "review thread"),
                        self.name
                    )
                });
            }
            return Ok(Exit::by_refusal(&view));
        }
        let is_left_to_run = self.retry && landing::allow_retry(&cx.ledger, &task)?;
        let (mut view, repair) = landing::send_back(&cx, &task)?;
        view.refusal.take_if(|_| is_left_to_run);
        if out.json {
            out.rows([Row::of(&view).with("repair", repair)]);
        } else {
            out.outcomes(std::slice::from_ref(&view), |view| match repair {
                Some(Repair::Reminder) => "reminded to end its reply with DONE or BLOCKED".into(),
                Some(Repair::Findings) => "sent back with the findings".into(),
                Some(Repair::Conflict) => "a repair worker is resolving the conflict".into(),
                Some(Repair::Rebuild) => {
                    "a new worker is building it again, on the new base".into()
                }
                None if view.task.state() != State::Failed => "the run tries it again".into(),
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
