use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::process::Command;

use fleet_runners::Focus;

use super::render::line;
use super::render::row::Row;
use super::{Exit, Out, Result};
use crate::error::Context;
use crate::ops::attach;
use crate::text::shell_words;

/// Show a worker's pane
#[derive(clap::Args)]
pub struct Args {
    name: String,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let fleet = out.fleet()?;
        let task = fleet.task(&self.name)?;
        let client = match attach::focus(&fleet.front(&task)?)? {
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
