//! Keeps the owner's decisions for whichever main agent comes next.

use fleet_model::NoteId;
use fleet_model::limits::NOTE_CHARACTERS;

use crate::error::{Code, Error, Result};
use crate::ledger::{Lifetime, Note};
use crate::ops::context::{Context, refuse_workers};
use crate::ops::lookup;

pub fn list_notes(cx: &Context) -> Result<Vec<Note>> {
    cx.ledger.notes(cx.scope()?)
}

pub fn add_note(cx: &Context, text: &str, task: Option<&str>) -> Result<Note> {
    let lifetime = match task.map(|name| lookup::find_task(cx, name)).transpose()? {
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
    keep_note(cx, text, lifetime)
}

pub(super) fn keep_note(cx: &Context, text: &str, lifetime: Lifetime) -> Result<Note> {
    refuse_workers(&cx.caller, "write the owner's notes")?;
    match text.trim().chars().count() {
        1..=NOTE_CHARACTERS => {
            find_note(cx, cx.ledger.add_note(cx.scope()?, text.trim(), lifetime)?)
        }
        0 => Err(Error::new(Code::BadInput, "the note is empty").hint("say what was decided")),
        count => Err(Error::new(
            Code::BadInput,
            format!("the note has {count} characters, and a note has at most {NOTE_CHARACTERS}"),
        )
        .hint("keep the bulk in a file, and name that file in the note")),
    }
}

pub fn drop_note(cx: &Context, id: NoteId) -> Result<Note> {
    refuse_workers(&cx.caller, "drop the owner's notes")?;
    let note = find_note(cx, id)?;
    cx.ledger.drop_note(id).map(|()| note)
}

fn find_note(cx: &Context, id: NoteId) -> Result<Note> {
    list_notes(cx)?.into_iter().find(|note| note.id == id).ok_or_else(|| {
        Error::new(Code::UnknownNote, format!("this repository has no note {id}"))
            .hint("`fleet note list` shows them")
    })
}
