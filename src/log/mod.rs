//! The debug log. Code writes to it with `tracing`'s macros, and this module decides where the lines go.
//!
//! - `error!` is for the failure that ends a command, `warn!` for anything else that went wrong, and
//!   `info!` for a decision. All three are kept in a file.
//! - `debug!` is for detail, such as each subprocess. It appears only under `FLEET_LOG=debug`.
//!
//! People attach these files to bug reports. So never log a message's text, a reply, a summary, a
//! screen or an agent's command line. [`Secrets`] is only a second line of defence.

mod file;
mod secrets;

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{PoisonError, RwLock, RwLockReadGuard};

pub use file::last_lines;
use fleet_model::text::{one_line, printable};
use fleet_process::Environment;
pub use secrets::Secrets;
use tracing::level_filters::LevelFilter;
use tracing::{Level, Metadata};
use tracing_subscriber::filter::dynamic_filter_fn;
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::prelude::*;

use crate::error::Error;

const VARIABLE: &str = "FLEET_LOG";
const LONGEST_LINE: usize = 2000;

/// Where this process's log goes. It is global because `tracing` is.
static OUTPUTS: RwLock<Outputs> =
    RwLock::new(Outputs { stderr_level: LevelFilter::OFF, file: None, secrets: Secrets::NONE });

struct Outputs {
    stderr_level: LevelFilter,
    file: Option<(PathBuf, LevelFilter)>,
    secrets: Secrets,
}

/// Starts the log. Nothing is written until one of the functions below says where to.
pub fn start() {
    // A library's own lines could quote a request, and fleet logs the errors that it gets from one.
    let is_wanted = dynamic_filter_fn(|line, _| {
        line.target().starts_with("fleet") && outputs().wants(line.level())
    });
    let format = tracing_subscriber::fmt::layer().with_target(false).with_writer(LineWriters);
    tracing_subscriber::registry().with(format.with_filter(is_wanted)).init();
    // A detached process has no standard error. The panic's message is left out, since it may quote a reply.
    let print_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        print_panic(panic);
        if let Some(place) = panic.location() {
            tracing::error!("fleet has a bug: it panicked at {place}");
        }
    }));
}

/// Writes to standard error at the level that `FLEET_LOG` names. The error says what is wrong with its value.
pub fn show_on_stderr(env: &Environment) -> Result<(), String> {
    let level = level_in(env)?;
    let mut outputs = OUTPUTS.write().unwrap_or_else(PoisonError::into_inner);
    outputs.stderr_level = level;
    outputs.secrets.add(env);
    Ok(())
}

/// Appends decisions and failures to the file at `path`, and detail too if `FLEET_LOG` in `env` asks
/// for it. This replaces the file and the level of any earlier call.
pub fn set_file(path: PathBuf, env: &Environment) {
    let level = level_in(env).unwrap_or(LevelFilter::OFF).max(LevelFilter::INFO);
    let mut outputs = OUTPUTS.write().unwrap_or_else(PoisonError::into_inner);
    outputs.file = Some((path, level));
    outputs.secrets.add(env);
}

/// Keeps the secrets of another environment out of the log too, such as that of a profile.
pub fn hide_secrets_of(env: &Environment) {
    OUTPUTS.write().unwrap_or_else(PoisonError::into_inner).secrets.add(env);
}

impl Error {
    /// The error as the log shows it: its first line, its sources and its hint. The message's later lines
    /// are left out, because they may hold a screen.
    pub fn for_log(&self) -> String {
        let mut text = self.message.lines().next().unwrap_or_default().to_owned();
        let mut source = std::error::Error::source(self);
        while let Some(cause) = source {
            // Most messages end with their source's own words.
            let words = cause.to_string();
            if !self.message.contains(&words) {
                text += &format!("; caused by: {words}");
            }
            source = cause.source();
        }
        if let Some(hint) = self.hint.as_deref().and_then(|hint| hint.lines().next()) {
            text += &format!("; to try: {hint}");
        }
        text
    }
}

fn level_in(env: &Environment) -> Result<LevelFilter, String> {
    let Some(name) = env.text(VARIABLE).filter(|name| !name.is_empty()) else {
        return Ok(LevelFilter::OFF);
    };
    name.parse()
        .map_err(|_| format!("{VARIABLE} is {name:?}, which is not off, warn, info or debug"))
}

fn outputs() -> RwLockReadGuard<'static, Outputs> {
    OUTPUTS.read().unwrap_or_else(PoisonError::into_inner)
}

impl Outputs {
    fn wants(&self, level: &Level) -> bool {
        *level <= self.stderr_level || self.file_for(level).is_some()
    }

    fn file_for(&self, level: &Level) -> Option<&PathBuf> {
        let (path, kept) = self.file.as_ref()?;
        (level <= kept).then_some(path)
    }
}

/// Gives `tracing` a [`LineWriter`] for each event.
struct LineWriters;

/// Takes one formatted event, in one call of `write`.
struct LineWriter(Level);

impl MakeWriter<'_> for LineWriters {
    type Writer = LineWriter;

    fn make_writer(&self) -> LineWriter {
        LineWriter(Level::INFO)
    }

    fn make_writer_for(&self, event: &Metadata) -> LineWriter {
        LineWriter(*event.level())
    }
}

impl Write for LineWriter {
    /// A log that cannot be written, as on a full disk, must not stop the work, so this never fails.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let outputs = outputs();
        let text = outputs.secrets.redact(&String::from_utf8_lossy(bytes));
        let line =
            format!("{} [{}]\n", printable(&one_line(&text, LONGEST_LINE)), std::process::id());
        if self.0 <= outputs.stderr_level {
            let _ = io::stderr().write_all(line.as_bytes());
        }
        if let Some(path) = outputs.file_for(&self.0) {
            let _ = file::append(path, &line);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
