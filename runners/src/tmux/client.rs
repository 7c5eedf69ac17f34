//! Runs the tmux program, classifies its errors, and escapes text so that tmux does not read it as
//! syntax.

use std::io;
use std::path::Path;
use std::time::Duration;

use fleet_process::{Environment, Process};

use crate::{Error, Result, RunnerKind};

/// The variables that tmux is run with, besides `LC_*` and `XDG_*`. If the client has to start a
/// server, that server keeps the client's environment for good. The caller's environment may hold
/// secrets, so only what a terminal needs is passed on.
const INHERITED_VARIABLES: &[&str] =
    &["HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TERM", "TERMINFO", "TMUX_TMPDIR", "TZ", "USER"];

/// A server answers at once, unless it is stopped or hung.
const TIMEOUT: Duration = Duration::from_secs(60);

/// Prepares to run tmux against the server at `socket`, or for `None` the user's default server.
pub fn command(socket: Option<&Path>, env: &Environment) -> Process {
    let mut env = env.clone();
    env.retain(|name, _| {
        let name = name.to_string_lossy();
        INHERITED_VARIABLES.contains(&&*name) || name.starts_with("LC_") || name.starts_with("XDG_")
    });
    // Without -u, output under LANG=C has `_` for every tab and non-ASCII character.
    let tmux = Process::new("tmux", &env).log_arguments().current_dir("/").arg("-u");
    match socket {
        Some(socket) => tmux.arg("-S").arg(socket),
        None => tmux,
    }
}

/// Runs a sequence of commands in one client, and returns what they print.
pub fn run(mut tmux: Process, commands: &[&[&str]]) -> Result<String> {
    for (index, words) in commands.iter().enumerate() {
        if index > 0 {
            tmux = tmux.arg(";");
        }
        tmux = tmux.args(words.iter().map(|word| protect_semicolon(word)));
    }
    let output = tmux.output(TIMEOUT).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Error::Missing(RunnerKind::Tmux),
        _ => failed(error.to_string()),
    })?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    // The exit code is not enough: a client that cannot start its server prints an error and exits
    // 0.
    if output.status.success() && (stderr.is_empty() || !output.stdout.is_empty()) {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    Err(classify(stderr.trim()))
}

/// The error for a failure of tmux that has no more specific kind.
pub fn failed(detail: String) -> Error {
    Error::Failed { runner: RunnerKind::Tmux, detail }
}

/// Chooses the error for what tmux printed. A missing server, session or pane is [`Error::Gone`].
fn classify(stderr: &str) -> Error {
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| stderr.contains(phrase));
    let no_socket = stderr.starts_with("error connecting") && mentions(&["No such file"]);
    if mentions(&["Operation not permitted", "Permission denied", "Read-only file system"]) {
        Error::Denied { runner: RunnerKind::Tmux, detail: stderr.into() }
    } else if no_socket
        || mentions(&["no server running", "server exited", "can't find ", "no current target"])
    {
        Error::Gone
    } else {
        failed(stderr.into())
    }
}

/// Escapes a `;` at the end of an argument, which tmux would take for the end of the command.
fn protect_semicolon(word: &str) -> String {
    word.strip_suffix(';').map_or_else(|| word.into(), |rest| format!("{rest}\\;"))
}

/// Escapes text for a place where tmux expands formats, in which `#(…)` would run a command.
pub fn escape_format(text: &str) -> String {
    text.replace('#', "##").replace(char::is_control, " ")
}

/// Quotes one word of a command that tmux parses itself, such as the command of `if-shell`.
pub fn quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}
