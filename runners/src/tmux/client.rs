//! Runs the tmux program, classifies its errors, and escapes text so that tmux does not read it as
//! syntax.
//!
//! After most commands, tmux runs the user's hook for that command in the same client. A hook can
//! print, fail, or hold the client for good. So on the user's server, fleet goes by what its own
//! command has printed, and not by how or when the client exits.

use std::io;
use std::path::Path;
use std::process::Output;
use std::time::Duration;

use fleet_process::{Answer, Environment, Process};

use crate::{Error, Result, RunnerKind};

/// The variables that tmux is run with, besides `LC_*` and `XDG_*`. If the client has to start a
/// server, that server keeps the client's environment for good. The caller's environment may hold
/// secrets, so only what a terminal needs is passed on.
const INHERITED_VARIABLES: &[&str] =
    &["HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TERM", "TERMINFO", "TMUX_TMPDIR", "TZ", "USER"];

/// A server answers at once, unless it is stopped or hung.
const TIMEOUT: Duration = Duration::from_secs(60);

/// How long the user's hooks get to finish after a command. The client is then ended, which drops
/// the rest of the hook. A program that the hook has started goes on running.
const HOOK_TIME: Duration = Duration::from_secs(1);

/// What comes before a line that fleet has asked for, to tell it from whatever hooks print.
pub const ANSWER_PREFIX: &str = "fleet-answer:";

/// Prepares to run tmux against the server at `socket`, or for `None` the user's default server.
pub fn command(socket: Option<&Path>, env: &Environment) -> Process {
    let mut env = env.clone();
    env.retain(|name, _| {
        let name = name.to_string_lossy();
        INHERITED_VARIABLES.contains(&&*name) || name.starts_with("LC_") || name.starts_with("XDG_")
    });
    // Without -u, output under LANG=C has `_` for every tab and non-ASCII character.
    let tmux = Process::frequent("tmux", &env).log_arguments().current_dir("/").arg("-u");
    match socket {
        Some(socket) => tmux.arg("-S").arg(socket),
        None => tmux,
    }
}

/// Runs a sequence of commands that have no hooks, and returns what they print.
pub fn run(tmux: Process, commands: &[&[&str]]) -> Result<String> {
    let output = with_commands(tmux, commands).output(TIMEOUT).map_err(cannot_run)?;
    // The exit code is not enough: a client that cannot start its server prints an error and exits
    // 0.
    if output.status.success() && (output.stderr.is_empty() || !output.stdout.is_empty()) {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    Err(classify(&output))
}

/// Runs a sequence of commands until `read` finds their answer in the whole lines that have been
/// printed. Fails with [`Error::Gone`] if tmux gives neither an answer nor an error.
pub fn ask<T>(tmux: Process, commands: &[&[&str]], read: impl Fn(&str) -> Option<T>) -> Result<T> {
    let read_lines = |bytes: &[u8]| {
        let end = bytes.iter().rposition(|byte| *byte == b'\n')?;
        read(&String::from_utf8_lossy(&bytes[..=end]))
    };
    let answer = Answer { is_complete: &|bytes| read_lines(bytes).is_some(), linger: HOOK_TIME };
    let output = with_commands(tmux, commands).output_until(answer, TIMEOUT).map_err(cannot_run)?;
    read_lines(&output.stdout).ok_or_else(|| {
        match output.stderr.is_empty() && output.status.success() {
            true => Error::Gone,
            false => classify(&output),
        }
    })
}

/// The rest of the first line that starts with [`ANSWER_PREFIX`].
pub fn answer_line(printed: &str) -> Option<String> {
    printed.lines().find_map(|line| line.strip_prefix(ANSWER_PREFIX)).map(String::from)
}

fn with_commands(mut tmux: Process, commands: &[&[&str]]) -> Process {
    for (index, words) in commands.iter().enumerate() {
        if index > 0 {
            tmux = tmux.arg(";");
        }
        tmux = tmux.args(words.iter().map(|word| protect_semicolon(word)));
    }
    tmux
}

fn cannot_run(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::NotFound => Error::Missing(RunnerKind::Tmux),
        _ => failed(error.to_string()),
    }
}

/// The error for a failure of tmux that has no more specific kind.
pub fn failed(detail: String) -> Error {
    Error::Failed { runner: RunnerKind::Tmux, detail }
}

/// Chooses the error for what tmux printed. A missing server, session or pane is [`Error::Gone`].
fn classify(output: &Output) -> Error {
    let stderr = String::from_utf8_lossy(&output.stderr);
    let stderr = stderr.trim();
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
