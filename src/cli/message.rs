//! Reads a text for an agent, such as a brief or a follow-up, from an argument or a file.

use std::path::Path;

use fleet_model::limits;
use fleet_process::Environment;

use crate::error::{Code, Error, Result};
use crate::system::files;

/// Returns the contents of `file` if there is one, and otherwise `inline`. Fails if the text is
/// blank. `noun` names the text in error messages, as in "brief".
pub fn read(noun: &str, inline: Option<String>, file: Option<&Path>) -> Result<String> {
    let text = match file {
        Some(path) => read_file(noun, path)?,
        None => inline.unwrap_or_default(),
    };
    if text.trim().is_empty() {
        let source = file.map(|path| format!(" in {}", path.display())).unwrap_or_default();
        return Err(Error::new(Code::BadInput, format!("the {noun}{source} is empty"))
            .hint("say what the worker should do"));
    }
    Ok(text)
}

fn read_file(noun: &str, path: &Path) -> Result<String> {
    let path = Environment::of_this_process().expand_home(path);
    files::read_text(&path, limits::MESSAGE).map_err(|error| Error {
        code: Code::BadInput,
        hint: error.hint.or(Some(format!("give the path of a text file that holds the {noun}"))),
        ..error
    })
}
