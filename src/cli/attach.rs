use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::process::Command;

use fleet_runners::Focus;

use super::render::line;
use super::render::row::Row;
use super::{Exit, Out, Result, next};
use crate::display;
use crate::error::Context;
use crate::ops::View;
use fleet_model::text::shell_words;

/// Show a worker's pane
#[derive(clap::Args)]
pub struct Args {
    /// [default: the next task that needs you]
    name: Option<String>,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let fleet = out.context()?;
        let task = match &self.name {
            Some(name) => fleet.find_task(name)?,
            None => match fleet.next_to_visit(fleet.tasks_needing_attention()?)? {
                Some(task) => task,
                None => {
                    return Ok(without_pane(&fleet.views(fleet.tasks_needing_attention()?)?, out));
                }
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
            display::summary(task),
            next::next_step(task)
        )
    });
    if calling.is_empty() && !out.json {
        line("No task needs you.");
    }
    Exit::worst(calling, |_| Exit::Attention)
}
