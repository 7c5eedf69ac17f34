use crate::demo;
use std::io::{self, IsTerminal};

use super::render::raw;
use super::{Exit, Out, Result};
use fleet_model::text::printable;

/// Run a small fleet of scripted agents on a scratch repository; needs no account
#[derive(clap::Args)]
pub struct Args {
    /// Only print the story, at full speed, even on a terminal
    #[arg(long)]
    no_watch: bool,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let caller = super::caller::this_process()?;
        if out.json {
            let mut table = demo::run(&caller, false, &|_| {})?;
            table["agents"] = "scripted".into();
            out.document(&table);
        } else {
            let watched = !self.no_watch && io::stdin().is_terminal() && io::stdout().is_terminal();
            demo::run(&caller, watched, &|text| raw(printable(text).as_bytes()))?;
            raw(b"That was all, and it has been cleaned up. Next: fleet spawn --help\n");
        }
        Ok(Exit::Success)
    }
}
