//! Keeps the owner's decisions for whichever main agent comes next.

use super::Fleet;
use crate::error::{Code, Error, Result};
use crate::ledger::{Lifetime, Note};
use fleet_model::NoteId;
use fleet_model::limits::NOTE_CHARACTERS;

impl Fleet {
    pub fn notes(&self) -> Result<Vec<Note>> {
        self.ledger.notes(self.scope()?)
    }

    pub fn add_note(&self, text: &str, task: Option<&str>) -> Result<Note> {
        let lifetime = match task.map(|name| self.find_task(name)).transpose()? {
            Some(task) if task.retirement().is_some() => {
                return Err(Error::new(
                    Code::BadInput,
                    format!("{} is retired, and a task's notes end with it", task.name()),
                )
                .hint("leave out --task"));
            }
            Some(task) => Lifetime::OfTask(task.id),
            None => Lifetime::UntilDropped,
        };
        self.keep_note(text, lifetime)
    }

    pub(super) fn keep_note(&self, text: &str, lifetime: Lifetime) -> Result<Note> {
        super::refuse_workers("write the owner's notes")?;
        match text.trim().chars().count() {
            1..=NOTE_CHARACTERS => {
                self.note(self.ledger.add_note(self.scope()?, text.trim(), lifetime)?)
            }
            0 => Err(Error::new(Code::BadInput, "the note is empty").hint("say what was decided")),
            count => Err(Error::new(
                Code::BadInput,
                format!(
                    "the note has {count} characters, and a note has at most {NOTE_CHARACTERS}"
                ),
            )
            .hint("keep the bulk in a file, and name that file in the note")),
        }
    }

    pub fn drop_note(&self, id: NoteId) -> Result<Note> {
        super::refuse_workers("drop the owner's notes")?;
        let note = self.note(id)?;
        self.ledger.drop_note(id).map(|()| note)
    }

    fn note(&self, id: NoteId) -> Result<Note> {
        self.notes()?.into_iter().find(|note| note.id == id).ok_or_else(|| {
            Error::new(Code::UnknownNote, format!("this repository has no note {id}"))
                .hint("`fleet note list` shows them")
        })
    }
}
