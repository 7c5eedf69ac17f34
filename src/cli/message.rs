//! The text of a brief or a follow-up.

use std::path::Path;

use crate::error::{Code, Error, Result};
use crate::system::files;
use fleet_model::limits;

pub fn read(noun: &str, inline: Option<String>, file: Option<&Path>) -> Result<String> {
    let text = match file {
        Some(path) => files::read_text(
            &fleet_process::Environment::of_this_process().expand_home(path),
            limits::MESSAGE,
        )
        .map_err(|error| Error {
            code: Code::BadInput,
            hint: error
                .hint
                .or(Some(format!("give the path of a text file that holds the {noun}"))),
            ..error
        })?,
        None => inline.unwrap_or_default(),
    };
    if text.trim().is_empty() {
        let source = file.map(|path| format!(" in {}", path.display())).unwrap_or_default();
        return Err(Error::new(Code::BadInput, format!("the {noun}{source} is empty"))
            .hint("say what the worker should do"));
    }
    Ok(text)
}
