//! `fleet shell` and `fleet path`: step into a task's worktree.

use std::ffi::OsString;
use std::io::{self, ErrorKind, IsTerminal};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use fleet_model::Task;
use fleet_process::Process;

use super::render::row::Row;
use super::render::{note, raw};
use super::{Exit, Out, Result};
use crate::error::{Code, Error};
use crate::machines::protocol::Job;
use crate::ops::context::{Context, view_of};
use crate::ops::{far, inspect, lookup};

/// Print the path of a task's worktree
#[derive(clap::Args)]
pub struct PathArgs {
    /// The task whose worktree to print
    name: String,
}

impl PathArgs {
    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        let task = lookup::find_task(&cx, &self.name)?;
        inspect::ensure_has_worktree(&task)?;
        if out.json {
            out.rows([Row::of(&view_of(&cx, task)?)]);
        } else {
            raw(&[task.spec.worktree.as_os_str().as_bytes(), b"\n"].concat());
        }
        Ok(Exit::Success)
    }
}

/// Run a shell or a command in a task's worktree, with the task's environment and ports.
///
/// fleet exits with the command's exit code.
#[derive(clap::Args)]
pub struct Args {
    /// The task in whose worktree to run it
    name: String,
    /// The program and its arguments, after -- [default: your $SHELL]
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        let task = lookup::task_to_change(&cx, &self.name)?;
        let process = match task.is_far() {
            true => self.far_process(&cx, &task)?,
            false => process_for(&cx, &task, self.command)?,
        };
        let program = &process.program().to_owned();
        if !out.json {
            // `exec` replaces this process and runs no destructors, so close the ledger first.
            drop(cx);
            return Ok(report_failure(program, &process.exec(), out));
        }
        // Standard output is for the JSON, so the command prints to standard error.
        let child = process.stdin(Stdio::inherit()).stdout(io::stderr()).spawn();
        let status = match child.and_then(|mut child| child.wait()) {
            Ok(status) => status,
            Err(error) => return Ok(report_failure(program, &error, out)),
        };
        let code = status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1);
        out.rows([Row::of(&view_of(&cx, task)?).with("exit_code", code)]);
        drop(cx);
        std::process::exit(code)
    }

    /// The `ssh` or `kubectl` that runs the command on the task's machine.
    fn far_process(&self, cx: &Context, task: &Task) -> Result<Process> {
        let command = self.command.iter().map(|word| word.to_string_lossy().into_owned()).collect();
        let has_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
        let argv =
            far::command_line(cx, task, |address| Job::Shell(address, command), has_terminal)?;
        Ok(Process::from_argv(&argv, cx.env()))
    }
}

/// The process that runs `command`, or with none a shell, in a worktree on this machine.
pub fn process_for(cx: &Context, task: &Task, mut command: Vec<OsString>) -> Result<Process> {
    let env = inspect::shell_environment(cx, task)?;
    let folder = task.spec.folder();
    if command.is_empty() {
        note(&format!("{}: a shell in {}; to leave it: exit", task.name(), folder.display()));
        command.push(env.var("SHELL").unwrap_or("sh".as_ref()).into());
    }
    Ok(Process::new(&command[0], &env).args(&command[1..]).current_dir(folder))
}

/// Says why the program could not be started, and returns the code that a shell would exit with.
pub fn report_failure(program: &OsString, cause: &io::Error, out: Out) -> Exit {
    let program = program.to_string_lossy();
    let hint = if program.contains(' ') {
        "give the program and its arguments as separate words, or use: sh -c TEXT"
    } else {
        "check the program's name; a relative path starts in the task's folder"
    };
    out.error(
        &Error::new(Code::MissingProgram, format!("cannot run {program}: {cause}")).hint(hint),
    );
    if cause.kind() == ErrorKind::NotFound { Exit::NotFound } else { Exit::NotExecutable }
}
