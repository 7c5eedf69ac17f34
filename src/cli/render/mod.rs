//! The only writes to standard output and standard error.

pub mod progress;
pub mod row;
pub mod table;

use crate::home::StateDir;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use serde::Serialize;
use serde_json::json;

use crate::error::{Error, Result};
use crate::ops::context::{Context, View};
use fleet_model::text::printable;
use row::Row;

#[derive(Debug, Clone, Copy)]
pub struct Out {
    pub json: bool,
}

impl Out {
    pub fn context(self) -> Result<Context> {
        super::caller::open_context(super::caller::this_process()?, StateDir::commands_log)
    }

    /// For a dry run, which writes nothing.
    pub fn read_only_context(self) -> Result<Context> {
        Context::for_dry_run(super::caller::this_process()?)
    }

    pub fn document(self, document: &impl Serialize) {
        let mut line = serde_json::to_vec(document).expect("documents hold only text and numbers");
        line.push(b'\n');
        raw(&line);
    }

    pub fn rows(self, rows: impl IntoIterator<Item = Row>) {
        #[derive(Serialize)]
        struct Tasks {
            tasks: Vec<Row>,
        }
        self.document(&Tasks { tasks: rows.into_iter().collect() });
    }

    /// A row for each task, or else a line that says what was done to it or why not.
    pub fn outcomes(self, views: &[View], done: impl Fn(&View) -> String) {
        if self.json {
            return self.rows(views.iter().map(Row::of));
        }
        for view in views {
            let outcome = view
                .refusal
                .as_ref()
                .map_or_else(|| done(view), |reason| format!("refused: {reason}"));
            line(&format!("{}: {outcome}", view.task.name()));
        }
    }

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

/// A result. Any text is safe to pass.
pub fn line(text: &str) {
    raw(format!("{}\n", printable(text)).as_bytes());
}

/// Progress, or a warning. Any text is safe to pass.
pub fn note(text: &str) {
    let _ = writeln!(io::stderr(), "{}", printable(text));
}

pub fn wants_colour() -> bool {
    anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never
}

/// Ends the program as a shell tool would once its reader has gone.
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
