use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::process::Command;

use fleet_runners::Focus;

use super::render::line;
use super::render::row::Row;
use super::{Exit, Out, Result, next};
use crate::error::Context;
use crate::ops::View;
use crate::text::shell_words;
use crate::words;

/// Show a worker's pane
#[derive(clap::Args)]
pub struct Args {
    /// [default: the next task that needs you]
    name: Option<String>,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let fleet = out.fleet()?;
        let task = match &self.name {
            Some(name) => fleet.task(name)?,
            None => match fleet.next_to_visit(fleet.calling()?)? {
                Some(task) => task,
                None => return Ok(without_pane(&fleet.views(fleet.calling()?)?, out)),
            },
        };
        let client = match fleet.focus(&task)? {
            Focus::Shown => None,
            Focus::NeedsClient(argv) => Some(argv),
        };
        if out.json {
            out.rows([Row::of(&fleet.view(task)?).with("command", client)]);
        } else if let Some(argv) = client {
            if io::stdin().is_terminal() && io::stdout().is_terminal() {
                drop(fleet);
                return Err(Command::new(&argv[0]).args(&argv[1..]).exec()).cannot("attach");
            }
            line(&format!("In a terminal, run: {}", shell_words(&argv)));
        }
        Ok(Exit::Success)
    }
}

fn without_pane(calling: &[View], out: Out) -> Exit {
    out.outcomes(calling, |View { task, .. }| {
        format!(
            "{}, with no pane: {} (then: {})",
            task.state(),
            words::summary(task),
            next::way_on(task)
        )
    });
    if calling.is_empty() && !out.json {
        line("No task needs you.");
    }
    Exit::worst(calling, |_| Exit::Attention)
}
