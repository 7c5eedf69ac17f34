//! `fleet note`: adds, lists and removes the notes that main agents are shown.

use fleet_model::NoteId;
use serde_json::json;

use super::render::{line, note};
use super::{Exit, Out, Result};
use crate::ledger::Note;
use crate::ops::main_agent;

/// Record your decisions, so that later main agents know them.
///
/// A main agent is a Claude Code or Codex session that runs fleet for you. Notes outlast its
/// conversation: they belong to the repository, and `fleet prime` prints them. Workers do not see
/// them.
#[derive(clap::Subcommand)]
pub enum Args {
    /// Record a decision as a note
    Add {
        /// The decision, in up to 4,000 characters
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// The task that the note is about; the note ends when that task is retired
        #[arg(long, value_name = "NAME")]
        task: Option<String>,
    },
    /// Print this repository's notes
    List,
    /// Remove a note
    Drop {
        /// The note's number, as `fleet note list` shows it
        id: NoteId,
    },
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        let (verb, notes) = match self {
            Self::Add { text, task } => {
                ("kept ", vec![main_agent::add_note(&cx, &text, task.as_deref())?])
            }
            Self::List => ("", main_agent::list_notes(&cx)?),
            Self::Drop { id } => ("dropped ", vec![main_agent::drop_note(&cx, id)?]),
        };
        if out.json {
            out.document(&json!({ "notes": notes }));
        } else if notes.is_empty() {
            note("No notes. Keep one with `fleet note add TEXT`.");
        } else {
            for note in &notes {
                line(&format!("{verb}{}", describe(note)));
            }
        }
        Ok(Exit::Success)
    }
}

/// Formats a note, as in `note 2 (2026-12-27, on api): Port 8080 is decided`.
pub fn describe(Note { id, text, task, at, carried }: &Note) -> String {
    let about = match task {
        Some(task) => format!(", on {task}"),
        None if *carried => ", carried over from the last main agent".into(),
        None => String::new(),
    };
    format!("note {id} ({at:.10}{about}): {}", text.replace('\n', "\n  "))
}
