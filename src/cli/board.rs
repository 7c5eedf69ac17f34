//! `fleet board`: starts the dashboard, which is in `crate::board`.

use std::io::{self, IsTerminal};

use super::render::row::Row;
use super::render::{line, wants_colour};
use super::{Exit, Out, Result, caller};
use crate::board;
use crate::error::{Code, Error};
use crate::ops::context::Context;
use crate::ops::inspect::behind;

/// Watch and steer all tasks on a live dashboard; press ? for its keys
#[derive(clap::Args)]
pub struct Args {
    /// Show the tasks of every repository, which is the default outside a repository
    #[arg(long)]
    global: bool,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        // Progress messages would be printed over the dashboard, so they are dropped.
        let cx = Context::open(caller::silent()?)?;
        if out.json {
            let views = board::load_tasks(&cx, self.global)?;
            let rows = views.iter().zip(behind(&cx, &views)?);
            out.rows(rows.map(|(view, behind)| Row::of(view).with("behind", behind)));
        } else if io::stdin().is_terminal() && io::stdout().is_terminal() {
            board::run(&cx, self.global, wants_colour())?
                .iter()
                .for_each(|reminder| line(reminder));
        } else {
            return Err(Error::new(Code::Usage, "the board needs a terminal")
                .hint("`fleet status` prints the table"));
        }
        Ok(Exit::Success)
    }
}
