//! `fleet attach`: takes the user to a worker's pane.

use std::io::{self, IsTerminal};

use fleet_model::text::shell_words;
use fleet_process::Process;
use fleet_runners::Focus;

use super::render::line;
use super::render::row::Row;
use super::{Exit, Out, Result, advice};
use crate::display;
use crate::error::IoContext;
use crate::ops::context::{View, view_of, views_of};
use crate::ops::{inspect, lookup};

/// Go to a worker's terminal pane, to watch it or type in it
#[derive(clap::Args)]
pub struct Args {
    /// The task whose pane to show [default: the next task that needs you]
    name: Option<String>,
}

impl Args {
    pub fn to(name: String) -> Self {
        Self { name: Some(name) }
    }

    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        let task = match &self.name {
            Some(name) => Some(lookup::find_task(&cx, name)?),
            None => inspect::next_to_visit(&cx.ledger, inspect::tasks_needing_attention(&cx)?)?,
        };
        let Some(task) = task else {
            let views = views_of(&cx, inspect::tasks_needing_attention(&cx)?)?;
            return Ok(list_tasks_without_pane(&views, out));
        };
        // Outside the runner, showing the pane takes a client program, such as `tmux attach`.
        let client_argv = match inspect::focus(&cx, &task)? {
            Focus::Shown => None,
            Focus::NeedsClient(argv) => Some(argv),
        };
        if out.json {
            out.rows([Row::of(&view_of(&cx, task)?).with("command", client_argv)]);
        } else if let Some(argv) = client_argv {
            if io::stdin().is_terminal() && io::stdout().is_terminal() {
                let client = Process::from_argv(&argv, cx.env());
                // `exec` replaces this process and runs no destructors, so close the ledger first.
                drop(cx);
                return Err(client.exec()).cannot("attach");
            }
            line(&format!("In a terminal, run: {}", shell_words(&argv)));
        }
        Ok(Exit::Success)
    }
}

/// Lists the tasks that need the user but have no pane, each with the command to run instead.
fn list_tasks_without_pane(views: &[View], out: Out) -> Exit {
    out.outcomes(views, |View { task, .. }| {
        format!(
            "{}, with no pane: {} (then: {})",
            task.state(),
            display::summary(task),
            advice::next_step(task)
        )
    });
    if views.is_empty() && !out.json {
        line("No task needs you.");
    }
    Exit::worst(views, |_| Exit::Attention)
}
