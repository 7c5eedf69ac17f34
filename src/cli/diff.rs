//! `fleet diff`: prints what a task has changed.

use std::io::{self, IsTerminal};

use anstyle::Reset;
use fleet_model::TurnId;
use fleet_model::text::printable;

use super::render::row::Row;
use super::render::{raw, wants_colour};
use super::{Exit, Out, Result, terminal};
use crate::git::{DiffColours, DiffFormat};
use crate::ops::context::view_of;
use crate::ops::{far, lookup, worktree};

/// Show a task's changes, committed or not, and its new files
#[derive(clap::Args)]
pub struct Args {
    /// The task whose changes to show
    name: String,
    /// Show only these files or folders, as paths or patterns from the repository's root
    #[arg(value_name = "PATH")]
    paths: Vec<String>,
    /// List only the changed files and their line counts
    #[arg(long)]
    stat: bool,
    /// Show only what has changed since the end of this turn; the first turn is 1
    #[arg(long, value_name = "N")]
    since_turn: Option<TurnId>,
    /// Print to the terminal, instead of to git's pager
    #[arg(long)]
    no_pager: bool,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        let view = view_of(&cx, lookup::find_task(&cx, &self.name)?)?;
        if let Err(error) = far::refresh_snapshot(&cx, &view.task) {
            cx.caller.warn(format!("{error}; this is the work as it was last fetched"));
        }
        let options = [if self.stat { "--stat" } else { "--patch" }];
        let format = DiffFormat { options: &options, paths: &self.paths };
        let since = self.since_turn.map(|turn| worktree::commit_after_turn(&cx, &view, turn));
        let diff =
            worktree::diff_since(cx.env(), &cx.ledger.dir, &view, since.transpose()?, format)?;
        let text = String::from_utf8_lossy(&diff.patch);
        if out.json {
            let untracked: Vec<_> = diff.untracked.iter().map(|it| it.to_string_lossy()).collect();
            out.rows([Row::of(&view).with("diff", text).with("untracked", untracked)]);
        } else if io::stdout().is_terminal() {
            let repo = cx.repo()?;
            let colours = if wants_colour() { repo.diff_colours()? } else { None };
            let pager = if self.no_pager || text.is_empty() { None } else { repo.diff_pager()? };
            terminal::page(&for_terminal(&text, colours.as_ref()), pager.as_deref(), cx.env())?;
        } else {
            // Piped output is left byte for byte as git wrote it, so that it applies as a patch.
            raw(&diff.patch);
        }
        Ok(Exit::Success)
    }
}

/// Makes a patch safe to print, and colours it. git's own colouring is not used, because its escape
/// sequences could not be told apart from escape sequences in the changed files.
fn for_terminal(patch: &str, colours: Option<&DiffColours>) -> String {
    let mut is_in_hunk = false;
    let mut text = String::new();
    for line in printable(patch).lines() {
        is_in_hunk = line.starts_with("@@") || (is_in_hunk && !line.starts_with("diff "));
        let colour = colours.and_then(|colours| match (is_in_hunk, line.bytes().next()) {
            (_, Some(b' ' | b'\\') | None) => None,
            (true, Some(b'+')) => Some(&colours.added),
            (true, Some(b'-')) => Some(&colours.removed),
            (true, _) => Some(&colours.hunk),
            (false, _) => Some(&colours.header),
        });
        text += &colour.map_or(format!("{line}\n"), |colour| format!("{colour}{line}{Reset}\n"));
    }
    text
}
