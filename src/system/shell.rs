//! Runs a user's command line, or any program, under a time limit.

use fleet_process::Process;
use std::io::{self, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use rustix::event::PollFlags;
use rustix::process::{Pid, Signal, kill_process_group};

use super::{await_ready, process_groups, processes};
use crate::error::{IoContext, Result};
use fleet_model::text::Excerpt;
use fleet_process::Environment;
use fleet_process::Stopwatch;

const ANSWER_LIMIT: usize = 4 << 20;

/// How soon an exit is noticed when a child of the command keeps its output open.
const LOOK_EVERY: Duration = Duration::from_millis(50);

/// A line for `/bin/sh`, such as a check or a set-up command.
pub struct Script<'a> {
    pub line: &'a str,
    pub dir: &'a Path,
    pub env: &'a Environment,
    /// The folder by which its processes are found again. See [`processes`].
    pub owner: &'a Path,
    pub timeout: Duration,
}

impl Script<'_> {
    /// The exit code as a shell reports it, or `None` if it timed out or was cancelled.
    pub fn run(&self, output: &mut dyn Write, cancelled: &dyn Fn() -> bool) -> Result<Option<i32>> {
        let command = shell(self.line, self.env).current_dir(self.dir);
        let program =
            Program { command, errors: None, owner: Some(self.owner), timeout: self.timeout };
        program.run(output, cancelled).cannot(format_args!("run `{}`", self.line))
    }
}

pub fn shell(line: &str, env: &Environment) -> Process {
    Process::new("/bin/sh", env).args(["-c", "--", line])
}

/// What a command prints on standard output, or why it gave no answer.
pub fn answer_of(command: Process, timeout: Duration) -> std::result::Result<String, String> {
    let mut output = Excerpt::new(ANSWER_LIMIT);
    let program = Program { command, errors: Some(Stdio::null()), owner: None, timeout };
    match program.run(&mut output, &|| false).map_err(|error| error.to_string())? {
        Some(0) => Ok(output.finish()),
        Some(code) => Err(format!("it exited with code {code}")),
        None => Err(format!("it gave no answer within {} seconds", timeout.as_secs())),
    }
}

/// A program whose output is passed on as it comes. It runs in a process group of its own.
pub struct Program<'a> {
    pub command: Process,
    /// `None` mixes standard error into the output.
    pub errors: Option<Stdio>,
    pub owner: Option<&'a Path>,
    pub timeout: Duration,
}

impl Program<'_> {
    /// Returns the exit code as a shell reports it, or `None` if the program timed out or was cancelled.
    pub fn run(
        self,
        output: &mut dyn Write,
        cancelled: &dyn Fn() -> bool,
    ) -> io::Result<Option<i32>> {
        let Self { mut command, errors, owner, timeout } = self;
        let (mut reader, writer) = io::pipe()?;
        if let Some(owner) = owner {
            command = command.env(processes::OWNER_VARIABLE, owner);
        }
        let mut child = command
            .stdout(writer.try_clone()?)
            .stderr(errors.unwrap_or(writer.into()))
            .own_group()
            .spawn()?;
        if let Some(owner) = owner {
            process_groups::record(owner, Pid::from_child(&child));
        }
        let mut started = Stopwatch::start();
        let mut buffer = vec![0; 1 << 16];
        let mut copy = |wait| -> io::Result<Option<usize>> {
            if !await_ready(&reader, PollFlags::IN, Some(wait)) {
                return Ok(None);
            }
            let count = reader.read(&mut buffer)?;
            output.write_all(&buffer[..count]).map(|()| Some(count))
        };
        let status = loop {
            let status = child.try_wait()?;
            if status.is_some() || cancelled() || started.elapsed() >= timeout {
                break status;
            }
            if copy(LOOK_EVERY)? == Some(0) {
                std::thread::sleep(Duration::from_millis(2));
            }
        };
        if status.is_none() {
            owner.into_iter().for_each(processes::end_owned_by);
            let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
            child.wait()?;
        }
        // Collects the last of the output. The bound is for a child that has outlived it and keeps writing.
        for _ in 0..16 {
            if copy(Duration::ZERO)?.unwrap_or(0) == 0 {
                break;
            }
        }
        Ok(status.and_then(|status| status.code().or(status.signal().map(|signal| 128 + signal))))
    }
}
