use std::io::{self, IsTerminal};

use anstyle::{AnsiColor, Style};

use super::render::row::Row;
use super::render::{note, raw, wants_colour};
use super::{Exit, Out, Result};
use crate::ops::context::view_of;
use crate::ops::lookup;
use crate::ops::worktree::diff;
use fleet_model::text::{printable, some_of};

/// Show a task's changes, committed or not
#[derive(clap::Args)]
pub struct Args {
    name: String,
    /// Only the files and their line counts
    #[arg(long)]
    stat: bool,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        let view = view_of(&cx, lookup::find_task(&cx, &self.name)?)?;
        let diff = diff(cx.env(), &view, &[if self.stat { "--stat" } else { "--patch" }])?;
        let text = String::from_utf8_lossy(&diff.patch);
        let untracked: Vec<_> = diff.untracked.iter().map(|path| path.to_string_lossy()).collect();
        if out.json {
            out.rows([Row::of(&view).with("diff", text).with("untracked", untracked)]);
            return Ok(Exit::Success);
        }
        // Piped, it has to stay a patch that applies.
        if io::stdout().is_terminal() {
            raw(for_terminal(&text).as_bytes());
        } else {
            raw(&diff.patch);
        }
        if !untracked.is_empty() {
            note(&format!("untracked, and not shown: {}", some_of(&untracked)));
        }
        Ok(Exit::Success)
    }
}

/// Coloured here, since git's own escape sequences could not be told from a file's.
fn for_terminal(patch: &str) -> String {
    let coloured = wants_colour();
    let paint = |line: &str| {
        let style = match line.bytes().next().filter(|_| coloured) {
            Some(b'+') => AnsiColor::Green.on_default(),
            Some(b'-') => AnsiColor::Red.on_default(),
            Some(b'@') => AnsiColor::Cyan.on_default(),
            Some(b'd') => Style::new().bold(),
            _ => Style::new(),
        };
        format!("{style}{line}{style:#}\n")
    };
    printable(patch).lines().map(paint).collect()
}
