//! Runs a command on a far machine through the user's own `ssh`, with the user's configuration.

use std::process::Stdio;

use fleet_model::text::shell_words;
use fleet_process::{Environment, Process};

use super::{Obstacle, Pipe};
use crate::error::{Code, Error};

/// Keep the user's keys, display and ports on this machine, whatever their configuration forwards, and undo
/// what it sets up for an interactive session.
const ALWAYS: [&str; 8] = [
    "-a",
    "-x",
    "-oClearAllForwardings=yes",
    "-oRemoteCommand=none",
    "-oPermitLocalCommand=no",
    "-oControlMaster=no",
    "-oConnectTimeout=10",
    "-oServerAliveInterval=5",
];

/// The command line that runs `command` there. The far shell parses the command again, so it is quoted.
pub fn argv(destination: &str, command: &[String], options: &[&str]) -> Vec<String> {
    let words = ["ssh"].iter().chain(&ALWAYS).chain(options).chain(&["--"]);
    words.map(|word| word.to_string()).chain([destination.into(), shell_words(command)]).collect()
}

/// Starts `command` there. ssh may not ask anything, since nobody is at this process's terminal.
pub fn open(destination: &str, command: &[String], env: &Environment) -> Result<Pipe, Obstacle> {
    let ssh = Process::from_argv(&argv(destination, command, &["-T", "-oBatchMode=yes"]), env);
    let started = ssh.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut ssh = started.own_group().spawn().map_err(|error| {
        let error = Error::new(Code::MissingProgram, format!("cannot run ssh: {error}"));
        Obstacle::Refused(error.hint("install OpenSSH's client with your package manager"))
    })?;
    let (Some(input), Some(output), Some(errors)) =
        (ssh.stdin.take(), ssh.stdout.take(), ssh.stderr.take())
    else {
        unreachable!("all three streams are piped")
    };
    let close = move || {
        // The group has any ProxyCommand too, which would hold the streams open.
        let group = rustix::process::Pid::from_child(&ssh);
        let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
        let _ = ssh.wait();
    };
    Ok(Pipe {
        input: Box::new(input),
        output: Box::new(output),
        errors: Box::new(errors),
        close: Box::new(close),
    })
}

/// What to try after ssh has ended with this complaint.
pub fn remedy(destination: &str, complaint: &str) -> String {
    let login = shell_words(&["ssh", destination]);
    if complaint.contains("Host key verification failed") {
        format!("run `{login}` once, and check the host's key")
    } else if complaint.contains("Permission denied") {
        format!(
            "`{login}` has to work without a question: add your key to ssh-agent, \
             or keep a ControlMaster connection open"
        )
    } else {
        format!("see whether `{login}` works")
    }
}
