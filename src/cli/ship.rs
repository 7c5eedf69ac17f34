use super::exit::Exit;
use super::render::row::Row;
use super::render::{Out, line};
use crate::error::Result;
use crate::ops::context::View;
use crate::ops::landing::{self, ShipOptions, Shipped};
use crate::ops::{lookup, tickets};
use fleet_model::Branch;

/// Push a checked task and open its pull request; send a CI failure back to its worker
#[derive(clap::Args)]
pub struct Args {
    /// The task
    name: String,
    /// The pull request's base [default: the run's target, else the branch that the task came from]
    #[arg(long, value_name = "BRANCH")]
    into: Option<String>,
    /// Wait until CI has a result
    #[arg(long)]
    wait: bool,
    /// Merge it, if CI is green and its head is still the verified commit
    #[arg(long)]
    merge: bool,
    /// Merge it as one commit
    #[arg(long)]
    squash: bool,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        let asked = ShipOptions {
            into: self.into.map(Branch),
            waits: self.wait,
            merges: self.merge,
            squash: self.squash,
        };
        let (view, shipped) =
            landing::ship_and_follow(&cx, &lookup::find_task(&cx, &self.name)?, &asked)?;
        tickets::update_ticket_or_warn(&cx, &view.task);
        let (exit, text) = match &shipped {
            Shipped::SentBack(why) => (
                Exit::Refused,
                format!("{why}; sent back to its worker: fleet wait {} --verify", self.name),
            ),
            Shipped::AsItStands => (exit(&view), describe(&view)),
        };
        match shipped {
            _ if !out.json => line(&format!("{}: {text}", self.name)),
            Shipped::SentBack(why) => out.rows([Row::of(&view).with_reason(&why)]),
            Shipped::AsItStands => out.rows([Row::of(&view)]),
        }
        Ok(exit)
    }
}

fn exit(view: &View) -> Exit {
    match Exit::by_verdict(view) {
        Exit::Success if view.task.needs_attention() => Exit::Attention,
        exit => exit,
    }
}

fn describe(View { task, refusal, .. }: &View) -> String {
    match (refusal, &task.remote.pr) {
        (Some(reason), _) => format!("refused: {reason}"),
        (None, Some(pull)) if task.run.failure.is_none() => {
            format!("{}: {}", pull.describe(), pull.url)
        }
        _ => format!("{}: {}", task.state(), task.summary()),
    }
}
