//! Notes: the user's decisions, which fleet keeps in the ledger and shows to each new main agent.

use fleet_model::limits::NOTE_CHARACTERS;
use fleet_model::{Lesson, LessonId, NoteId};

use crate::error::{Code, Error, Result};
use crate::ledger::{Lifetime, Note};
use crate::ops::context::{Context, refuse_workers};
use crate::ops::lookup;

/// Returns the notes of the caller's repository.
pub fn list_notes(cx: &Context) -> Result<Vec<Note>> {
    cx.ledger.notes(cx.scope()?)
}

/// Adds a note. If `task` is named, the note lasts until that task is retired.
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

/// Checks a note's text, and stores it. Workers may not, since a note speaks for the user.
pub(super) fn keep_note(cx: &Context, text: &str, lifetime: Lifetime) -> Result<Note> {
    refuse_workers(&cx.caller, "write the owner's notes")?;
    let text = text.trim();
    if text.is_empty() {
        return Err(Error::new(Code::BadInput, "the note is empty").hint("say what was decided"));
    }
    let count = text.chars().count();
    if count > NOTE_CHARACTERS {
        let problem =
            format!("the note has {count} characters, and a note has at most {NOTE_CHARACTERS}");
        return Err(Error::new(Code::BadInput, problem)
            .hint("keep the bulk in a file, and name that file in the note"));
    }
    let id = cx.ledger.add_note(cx.scope()?, text, lifetime)?;
    find_note(cx, id)
}

/// Deletes a note, and returns it.
pub fn drop_note(cx: &Context, id: NoteId) -> Result<Note> {
    refuse_workers(&cx.caller, "drop the owner's notes")?;
    let note = find_note(cx, id)?;
    cx.ledger.drop_note(id).map(|()| note)
}

/// Keeps a lesson, and any other with the same words, out of later briefs. Returns the lesson.
pub fn drop_lesson(cx: &Context, id: LessonId) -> Result<Lesson> {
    refuse_workers(&cx.caller, "drop a lesson")?;
    let lesson = lookup::lessons(cx)?.into_iter().find(|lesson| lesson.id == id);
    let lesson = lesson.ok_or_else(|| {
        Error::new(Code::UnknownNote, format!("this repository has no lesson {id}"))
            .hint("`fleet note list` shows them")
    })?;
    cx.ledger.drop_lesson(&lesson).map(|()| lesson)
}

fn find_note(cx: &Context, id: NoteId) -> Result<Note> {
    list_notes(cx)?.into_iter().find(|note| note.id == id).ok_or_else(|| {
        Error::new(Code::UnknownNote, format!("this repository has no note {id}"))
            .hint("`fleet note list` shows them")
    })
}
