//! `fleet sync`: brings idle tasks up to date with their targets.

use fleet_model::Verdict;
use fleet_model::text::some_of;
use serde_json::json;

use super::render::line;
use super::render::row::Row;
use super::{Exit, Out, Result};
use crate::ops::landing::{self, PrRefresh, SyncOutcome, Synced};
use crate::ops::lookup;

/// Bring idle tasks up to date with their target branch.
///
/// A conflict goes to the task's worker. Tasks that are stacked on a task follow it. For a task with
/// a pull request or a remote's branch as its base, this fetches that branch first.
#[derive(clap::Args)]
pub struct Args {
    /// The tasks to bring up to date
    #[arg(required = true, value_name = "NAME")]
    names: Vec<String>,
    /// Put each task's commits on top of the target, instead of merging the target in
    #[arg(long)]
    rebase: bool,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        let tasks = lookup::tasks_to_change(&cx, &self.names)?;
        let tasks = landing::refresh_prs(&cx, tasks, PrRefresh::All)?;
        let results = landing::sync_all(&cx, tasks, self.rebase, |synced| {
            if !out.json {
                line(&format!("{}: {}", synced.view.task.name(), describe(synced)));
            }
        })?;
        if out.json {
            out.rows(results.iter().map(|Synced { view, outcome, target, conflicts }| {
                let sync = json!({ "outcome": outcome, "target": target, "conflicts": conflicts });
                Row::of(view).with("sync", sync)
            }));
        }
        let exits = results.iter().map(|synced| Exit::by_refusal(&synced.view));
        Ok(exits.max().unwrap_or(Exit::Success))
    }
}

fn describe(Synced { view, outcome, target, conflicts }: &Synced) -> String {
    let (name, target) = (view.task.name(), target.as_deref().unwrap_or_default());
    let next = match view.verdict() {
        Some(Verdict::Claimed) => format!("; to check it again: fleet verify {name}"),
        _ => String::new(),
    };
    match outcome {
        SyncOutcome::UpToDate => format!("up to date with {target}"),
        SyncOutcome::Updated => format!("merged {target} in{next}"),
        SyncOutcome::Rebased => format!("rebased onto {target}{next}"),
        SyncOutcome::Landed if view.task.is_merged() => "it is merged, so it stays as it is".into(),
        SyncOutcome::Landed => format!("{target} has all of its work, so it stays as it is"),
        SyncOutcome::Conflicted if conflicts.is_empty() => {
            format!("its worker is finishing the merge; for the result: fleet wait {name} --verify")
        }
        SyncOutcome::Conflicted => format!(
            "it conflicts with {target} in {}, which its worker is resolving\n  \
             for the result: fleet wait {name} --verify",
            some_of(conflicts)
        ),
        SyncOutcome::Refused => format!("refused: {}", view.refusal.as_deref().unwrap_or_default()),
    }
}
