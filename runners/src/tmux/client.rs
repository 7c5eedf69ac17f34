//! Runs the tmux program, and keeps text from being read as tmux syntax.

use std::io;
use std::path::Path;
use std::time::Duration;

use fleet_process::{Environment, Process};

use crate::{Error, Result, RunnerKind};

/// A server that this client starts keeps the client's environment for good, so it gets no
/// more than a terminal needs: the caller's may hold secrets.
const PASSED_ON: &[&str] =
    &["HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TERM", "TERMINFO", "TMUX_TMPDIR", "TZ", "USER"];

/// A server answers at once, unless it is stopped or hung.
const TIME_LIMIT: Duration = Duration::from_secs(60);

/// A client of the server at `socket`, or of the user's default server.
pub fn command(socket: Option<&Path>, env: &Environment) -> Process {
    let mut env = env.clone();
    env.retain(|name, _| {
        let name = name.to_string_lossy();
        PASSED_ON.contains(&&*name) || name.starts_with("LC_") || name.starts_with("XDG_")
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
    let output = tmux.output(TIME_LIMIT).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Error::Missing(RunnerKind::Tmux),
        _ => failed(error.to_string()),
    })?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    // A client that cannot start its server complains and exits 0.
    if output.status.success() && (complaint.is_empty() || !output.stdout.is_empty()) {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    Err(classify(complaint.trim()))
}

pub fn failed(detail: String) -> Error {
    Error::Failed { runner: RunnerKind::Tmux, detail }
}

fn classify(complaint: &str) -> Error {
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| complaint.contains(phrase));
    let no_socket = complaint.starts_with("error connecting") && mentions(&["No such file"]);
    if mentions(&["Operation not permitted", "Permission denied", "Read-only file system"]) {
        Error::Denied { runner: RunnerKind::Tmux, detail: complaint.into() }
    } else if no_socket
        || mentions(&["no server running", "server exited", "can't find ", "no current target"])
    {
        Error::Gone
    } else {
        failed(complaint.into())
    }
}

fn protect_semicolon(word: &str) -> String {
    word.strip_suffix(';').map_or_else(|| word.into(), |rest| format!("{rest}\\;"))
}

/// For a place where tmux expands formats, in which `#(…)` would run a command.
pub fn literal(text: &str) -> String {
    text.replace('#', "##").replace(char::is_control, " ")
}

/// For one word of a command that tmux parses itself.
pub fn quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}
