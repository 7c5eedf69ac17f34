use serde_json::json;

use super::render::{line, note};
use super::{Exit, Out, Result};
use crate::ledger::Note;
use crate::ops::main_agent;
use fleet_model::NoteId;

/// Keep the owner's decisions, for every main agent to come
#[derive(clap::Subcommand)]
pub enum Args {
    /// Keep a decision
    Add {
        /// The decision, in up to 4,000 characters
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// The task that it is about; the note ends when that is retired
        #[arg(long, value_name = "NAME")]
        task: Option<String>,
    },
    /// Print this repository's notes
    List,
    /// Remove a note
    Drop {
        /// Its number in the list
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
            notes.iter().for_each(|it| line(&format!("{verb}{}", describe(it))));
        }
        Ok(Exit::Success)
    }
}

pub fn describe(Note { id, text, task, at, carried }: &Note) -> String {
    let about = match task {
        Some(task) => format!(", on {task}"),
        None if *carried => ", carried over from the last main agent".into(),
        None => String::new(),
    };
    format!("note {id} ({at:.10}{about}): {}", text.replace('\n', "\n  "))
}
