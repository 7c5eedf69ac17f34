//! `fleet pick`: keeps the best of several attempts.

use std::time::Duration;

use fleet_model::text::some_of;
use fleet_model::{Choices, ProfileName, TaskName};
use serde_json::json;

use super::render::line;
use super::render::row::Row;
use super::{Exit, Out, Result};
use crate::config::duration;
use crate::display;
use crate::ops::context::View;
use crate::ops::pick::{self, Comparison, PickRequest, PickResult};

/// Keep the best of the attempts that `fleet spawn --attempts` started, and retire the others.
///
/// This waits for the attempts, verifies them strictly, and ranks them by their verdicts and doubts.
/// Among equals, a fresh agent judges the diffs. The others' work stays on their branches.
#[derive(clap::Args)]
pub struct Args {
    /// The name that was given to `fleet spawn --attempts`
    name: String,
    /// Keep this attempt, such as api-2, without comparing any
    #[arg(long, value_name = "NAME", conflicts_with_all = ["agent", "profile", "model", "no_judge"])]
    winner: Option<String>,
    /// The agent that judges [default: the agent that would review]
    #[arg(long)]
    agent: Option<String>,
    /// The account to judge on
    #[arg(long)]
    profile: Option<ProfileName>,
    /// The model for the judge to use
    #[arg(long)]
    model: Option<String>,
    /// Start no judge, and leave the choice among equals to you
    #[arg(long, conflicts_with_all = ["agent", "profile", "model"])]
    no_judge: bool,
    /// Give up waiting after this long, such as 20m, and exit with 124
    #[arg(long, value_name = "TIME", value_parser = duration)]
    timeout: Option<Duration>,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let Self { name, winner, agent, profile, model, no_judge, timeout } = self;
        let judge = (!no_judge).then(|| Choices { agent, profile, model, ..Choices::default() });
        let request = PickRequest { name, winner, judge, timeout };
        let PickResult { comparison, attempts } = pick::pick(&out.context()?, &request)?;
        let (winner, tied, reason, exit) = match &comparison {
            Comparison::Won(winner, why) => (Some(winner), &[][..], why.as_str(), Exit::Success),
            Comparison::Tied(tied, why) => (None, &tied[..], why.as_str(), Exit::Attention),
            _ => (None, &[][..], "no attempt has passed its checks", Exit::Refused),
        };
        if out.json {
            let rows: Vec<_> = attempts.iter().map(Row::of).collect();
            out.document(
                &json!({ "tasks": rows, "winner": winner, "tied": tied, "reason": reason }),
            );
        } else {
            attempts.iter().for_each(|view| line(&describe(view)));
            line(&conclusion(&request.name, winner, tied, reason));
        }
        let is_held = attempts.iter().any(|view| view.task.awaits_acceptance());
        let held = if is_held { Exit::Attention } else { Exit::Success };
        Ok(exit.max(held).max(Exit::worst(&attempts, Exit::by_refusal)))
    }
}

fn describe(view: &View) -> String {
    let task = &view.task;
    let standing = match (view.evidence(), view.rejection()) {
        (_, Some(why)) => format!("rejected: {why}"),
        (Some(_), None) => display::verdict(view) + &display::doubts(view),
        (None, None) => "unfinished".into(),
    };
    let fate = match (&view.refusal, task.has_lost_pick()) {
        (Some(why), _) => format!("\n  not retired: {why}"),
        (None, true) => format!("\n  retired; its work stays on {}", task.spec.branch),
        (None, false) => String::new(),
    };
    format!("{}: {standing}{fate}", task.name())
}

fn conclusion(set: &str, winner: Option<&TaskName>, tied: &[TaskName], reason: &str) -> String {
    match (winner, tied) {
        (Some(winner), _) => format!("\nPicked {winner}: {reason}"),
        (None, []) => format!("\nNothing is picked: {reason}"),
        (None, [first, ..]) => format!(
            "\n{} rank the same, and {reason}\n  to look: fleet diff {first}\n  \
             to choose: fleet pick {set} --winner {first}",
            some_of(&tied.iter().map(TaskName::as_str).collect::<Vec<_>>())
        ),
    }
}
