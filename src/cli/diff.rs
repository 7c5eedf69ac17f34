//! `fleet diff`: prints what a task has changed.

use std::io::{self, IsTerminal};

use anstyle::{AnsiColor, Style};
use fleet_model::text::{printable, some_of};

use super::render::row::Row;
use super::render::{note, raw, wants_colour};
use super::{Exit, Out, Result};
use crate::ops::context::view_of;
use crate::ops::lookup;
use crate::ops::worktree::diff;

/// Show a task's changes, committed or not
#[derive(clap::Args)]
pub struct Args {
    /// The task whose changes to show
    name: String,
    /// List only the changed files and their line counts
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
        // Piped output is left byte for byte as git wrote it, so that it still applies as a patch.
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

/// Makes a patch safe to print, and colours it. git's own colouring is not used, because its escape
/// sequences could not be told apart from escape sequences in the changed files.
fn for_terminal(patch: &str) -> String {
    let coloured = wants_colour();
    let paint = |line: &str| {
        let style = if coloured { style_of(line) } else { Style::new() };
        format!("{style}{line}{style:#}\n")
    };
    printable(patch).lines().map(paint).collect()
}

fn style_of(patch_line: &str) -> Style {
    match patch_line.bytes().next() {
        Some(b'+') => AnsiColor::Green.on_default(),
        Some(b'-') => AnsiColor::Red.on_default(),
        Some(b'@') => AnsiColor::Cyan.on_default(),
        // The `diff --git` line that starts each file.
        Some(b'd') => Style::new().bold(),
        _ => Style::new(),
    }
}
