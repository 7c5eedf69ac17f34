//! `fleet demo`: plays the demonstration in `crate::demo`.

use std::io::{self, IsTerminal};

use fleet_model::text::printable;

use super::render::raw;
use super::{Exit, Out, Result, caller};
use crate::demo::{self, Presentation};

/// See fleet at work, with scripted agents in a scratch repository; needs no account
#[derive(clap::Args)]
pub struct Args {
    /// Print the commands and their output at full speed, without showing the panes
    #[arg(long)]
    no_watch: bool,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let caller = caller::this_process()?;
        if out.json {
            let mut report = demo::run(&caller, Presentation::TextOnly, &|_| {})?;
            report["agents"] = "scripted".into();
            out.document(&report);
        } else {
            let on_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
            let presentation = if on_terminal && !self.no_watch {
                Presentation::LivePanes
            } else {
                Presentation::TextOnly
            };
            demo::run(&caller, presentation, &|text| raw(printable(text).as_bytes()))?;
            raw(b"That was all, and it has been cleaned up. Next: fleet spawn --help\n");
        }
        Ok(Exit::Success)
    }
}
