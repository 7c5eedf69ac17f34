use std::io::{self, IsTerminal};

use super::render::row::Row;
use super::{Exit, Out, Result};
use crate::board;
use crate::error::{Code, Error};
use crate::ops::context::Context;

/// Watch and steer every task on a live dashboard; ? shows its keys
#[derive(clap::Args)]
pub struct Args {
    /// Start with every repository's tasks, as it does outside one
    #[arg(long)]
    global: bool,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        // Any other line would tear the screen.
        let cx = Context::open(super::caller::silent()?)?;
        if out.json {
            out.rows(board::survey(&cx, self.global)?.iter().map(Row::of));
        } else if io::stdin().is_terminal() && io::stdout().is_terminal() {
            board::run(&cx, self.global, super::render::wants_colour())?;
        } else {
            return Err(Error::new(Code::Usage, "the board needs a terminal")
                .hint("`fleet status` prints the table"));
        }
        Ok(Exit::Success)
    }
}
