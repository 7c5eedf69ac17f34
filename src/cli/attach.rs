use fleet_process::Process;
use std::io::{self, IsTerminal};

use fleet_runners::Focus;

use super::render::line;
use super::render::row::Row;
use super::{Exit, Out, Result, next};
use crate::display;
use crate::error::IoContext;
use crate::ops::context::{View, view_of, views_of};
use crate::ops::{inspect, lookup};
use fleet_model::text::shell_words;

/// Show a worker's pane
#[derive(clap::Args)]
pub struct Args {
    /// [default: the next task that needs you]
    name: Option<String>,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        let task = match &self.name {
            Some(name) => lookup::find_task(&cx, name)?,
            None => {
                match inspect::next_to_visit(&cx.ledger, inspect::tasks_needing_attention(&cx)?)? {
                    Some(task) => task,
                    None => {
                        return Ok(without_pane(
                            &views_of(&cx, inspect::tasks_needing_attention(&cx)?)?,
                            out,
                        ));
                    }
                }
            }
        };
        let client = match inspect::focus(&cx, &task)? {
            Focus::Shown => None,
            Focus::NeedsClient(argv) => Some(argv),
        };
        if out.json {
            out.rows([Row::of(&view_of(&cx, task)?).with("command", client)]);
        } else if let Some(argv) = client {
            if io::stdin().is_terminal() && io::stdout().is_terminal() {
                let client = Process::from_argv(&argv, cx.env());
                drop(cx);
                return Err(client.exec()).cannot("attach");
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
