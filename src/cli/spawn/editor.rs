//! Has the user write a brief in their editor.

use crate::cli::render::note;
use crate::cli::{Exit, message, terminal};
use crate::error::{Code, Error, IoContext, Result};
use crate::ops::context::Context;

/// Opens the editor, and calls `spawn` with what the user wrote. If that fails, the text is kept.
pub fn with_written_brief(
    cx: &Context,
    spawn: impl FnOnce(String) -> Result<Exit>,
) -> Result<Exit> {
    if !terminal::has_person(cx.env()) {
        return Err(Error::new(Code::Usage, "the task has neither --prompt nor --brief")
            .hint("give it --prompt TEXT or --brief FILE, or use --interactive"));
    }
    // The user should not have to write a brief to learn that this is no repository.
    cx.repo()?;
    let file = tempfile::Builder::new().prefix("fleet-brief-").suffix(".md").tempfile();
    let path = file.cannot("make a temporary file")?.into_temp_path();
    let written =
        terminal::edit(&path, cx.env()).and_then(|()| message::read("brief", None, Some(&path)));
    let result = written.and_then(spawn);
    if result.is_err() && path.metadata().is_ok_and(|it| it.len() > 0) {
        let kept = path.keep().cannot("keep the brief")?;
        note(&format!("Your brief is kept; to use it: --brief {}", kept.display()));
    }
    result
}
