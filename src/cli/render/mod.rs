//! Writes the commands' output: results to standard output, and progress, warnings and errors to
//! standard error.

pub mod progress;
pub mod row;
pub mod table;

use std::fmt::Display;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use fleet_model::text::printable;
use serde::Serialize;
use serde_json::json;

use self::row::Row;
use super::caller;
use crate::error::{Error, Result};
use crate::home::StateDir;
use crate::ops::context::{Context, View};

/// The output format that the user asked for. Every command's `run` is given this.
#[derive(Debug, Clone, Copy)]
pub struct Out {
    /// Whether `--json` was given.
    pub json: bool,
}

impl Out {
    /// Opens the context for an ordinary command, whose progress goes to standard error.
    pub fn context(self) -> Result<Context> {
        caller::open_context(caller::this_process()?, StateDir::commands_log)
    }

    /// Opens a context that creates neither a ledger nor a log, as a dry run needs.
    pub fn read_only_context(self) -> Result<Context> {
        Context::for_dry_run(caller::this_process()?)
    }

    /// Prints a JSON document on one line.
    pub fn document(self, document: &impl Serialize) {
        let mut line = serde_json::to_vec(document).expect("documents hold only text and numbers");
        line.push(b'\n');
        raw(&line);
    }

    /// Prints the JSON document `{"tasks": […]}`.
    pub fn rows(self, rows: impl IntoIterator<Item = Row>) {
        #[derive(Serialize)]
        struct Tasks {
            tasks: Vec<Row>,
        }
        self.document(&Tasks { tasks: rows.into_iter().collect() });
    }

    /// Prints the result of an operation on each task: a JSON row, or a line with the refusal or
    /// else what `done` says.
    pub fn outcomes(self, views: &[View], done: impl Fn(&View) -> String) {
        if self.json {
            return self.rows(views.iter().map(Row::of));
        }
        for view in views {
            let outcome = match &view.refusal {
                Some(reason) => format!("refused: {reason}"),
                None => done(view),
            };
            line(&format!("{}: {outcome}", view.task.name()));
        }
    }

    /// Prints an error and its hint: as JSON on standard output, or as text on standard error.
    pub fn error(self, error: &Error) {
        if self.json {
            return self.document(&json!({ "error": error }));
        }
        let (red, bold) = (AnsiColor::Red.on_default().bold(), Style::new().bold());
        let _ = writeln!(anstream::stderr(), "{red}error:{red:#} {}", printable(&error.message));
        if let Some(hint) = &error.hint {
            let _ = writeln!(anstream::stderr(), "{bold}hint:{bold:#} {}", printable(hint));
        }
    }
}

/// Prints a line of a result on standard output. Control characters are replaced, so untrusted text
/// is safe to pass.
pub fn line(text: &str) {
    raw(format!("{}\n", printable(text)).as_bytes());
}

/// Prints a line of commentary on standard error. Control characters are replaced, as in `line`.
pub fn note(text: &str) {
    let _ = writeln!(io::stderr(), "{}", printable(text));
}

/// Prints `warning: …` on standard error.
pub fn warn(warning: impl Display) {
    note(&format!("warning: {warning}"));
}

/// Prints each of the warnings with `warn`.
pub fn warn_all(warnings: &[String]) {
    warnings.iter().for_each(warn);
}

/// Whether standard output should be coloured, going by the terminal and variables like `NO_COLOR`.
pub fn wants_colour() -> bool {
    anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never
}

/// Writes bytes to standard output unchanged, and exits if that fails. If the reader has closed the
/// pipe, the exit is silent and has the code of SIGPIPE, as for other shell tools.
pub fn raw(bytes: &[u8]) {
    let mut stdout = io::stdout();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Ok(()) => {}
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
            std::process::exit(128 + libc::SIGPIPE)
        }
        Err(error) => {
            note(&format!("error: cannot write the output: {error}"));
            std::process::exit(1);
        }
    }
}
