//! `fleet note`: adds, lists and removes the notes that main agents are shown. It also lists and
//! drops workers' lessons.

use std::str::FromStr;

use fleet_model::{Lesson, LessonId, NoteId};
use serde_json::json;

use super::render::{line, note};
use super::{Exit, Out, Result};
use crate::ledger::Note;
use crate::ops::{lookup, main_agent};

/// Record your decisions, so that later main agents know them.
///
/// A main agent is a Claude Code or Codex session that runs fleet for you. Notes outlast its
/// conversation: they belong to the repository, and `fleet prime` prints them. Workers do not see
/// them.
///
/// A lesson is a `LESSON:` line in a worker's reply. Once its task is merged, later briefs quote it.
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
    /// Print this repository's notes, and the lessons that its next brief gets
    List,
    /// Remove a note, or keep a lesson out of later briefs
    Drop {
        /// The note's number or the lesson's id, as `fleet note list` shows it
        id: Id,
    },
}

/// What `fleet note drop` is to drop.
#[derive(Clone)]
pub enum Id {
    Note(NoteId),
    Lesson(LessonId),
}

impl FromStr for Id {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        (text.parse().map(Self::Note))
            .or_else(|_| text.parse().map(Self::Lesson))
            .map_err(|_| "give a note's number, such as 2, or a lesson's id, such as L12.1")
    }
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        let (verb, notes, lessons) = match self {
            Self::Add { text, task } => {
                ("kept ", vec![main_agent::add_note(&cx, &text, task.as_deref())?], vec![])
            }
            Self::List => ("", main_agent::list_notes(&cx)?, lookup::lessons(&cx)?),
            Self::Drop { id: Id::Note(id) } => {
                ("dropped ", vec![main_agent::drop_note(&cx, id)?], vec![])
            }
            Self::Drop { id: Id::Lesson(id) } => {
                ("dropped ", vec![], vec![main_agent::drop_lesson(&cx, id)?])
            }
        };
        if out.json {
            out.document(&json!({ "notes": notes, "lessons": lessons }));
        } else if notes.is_empty() && lessons.is_empty() {
            note("No notes. Keep one with `fleet note add TEXT`.");
        } else {
            for note in &notes {
                line(&format!("{verb}{}", describe(note)));
            }
            for Lesson { id, text, task } in &lessons {
                line(&format!("{verb}lesson {id} (a worker's words, from {task}): {text}"));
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
