//! Runs a user's command line, or any program, under a time limit.

use std::io::{self, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use fleet_model::text::Excerpt;
use fleet_process::{Environment, Process, Stopwatch};
use rustix::event::PollFlags;
use rustix::process::{Pid, Signal, kill_process_group};

use super::{await_ready, process_groups, processes};
use crate::error::{IoContext, Result};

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
        let run = TimedRun::new(command, self.timeout).owned_by(self.owner);
        run.run_unless(cancelled, output).cannot(format_args!("run `{}`", self.line))
    }
}

pub fn shell(line: &str, env: &Environment) -> Process {
    Process::new("/bin/sh", env).args(["-c", "--", line])
}

/// What a command prints on standard output, or why it gave no answer.
pub fn answer_of(command: Process, timeout: Duration) -> std::result::Result<String, String> {
    let mut output = Excerpt::new(ANSWER_LIMIT);
    let run = TimedRun::new(command, timeout).stderr(Stdio::null());
    match run.run(&mut output).map_err(|error| error.to_string())? {
        Some(0) => Ok(output.finish()),
        Some(code) => Err(format!("it exited with code {code}")),
        None => Err(format!("it gave no answer within {} seconds", timeout.as_secs())),
    }
}

/// One run of a program under a time limit, in a process group of its own. The program's output is
/// passed on as it comes.
pub struct TimedRun<'a> {
    command: Process,
    timeout: Duration,
    stderr: Option<Stdio>,
    owner: Option<&'a Path>,
}

impl<'a> TimedRun<'a> {
    pub fn new(command: Process, timeout: Duration) -> Self {
        Self { command, timeout, stderr: None, owner: None }
    }

    /// Sends standard error here. By default it is mixed into the output.
    pub fn stderr(self, stderr: impl Into<Stdio>) -> Self {
        Self { stderr: Some(stderr.into()), ..self }
    }

    /// Marks the program and its children as belonging to this folder, so that they can be found
    /// and ended even after fleet was killed. See [`processes`].
    pub fn owned_by(self, owner: &'a Path) -> Self {
        Self { owner: Some(owner), ..self }
    }

    /// Returns the exit code as a shell reports it, or `None` if the program timed out.
    pub fn run(self, output: &mut dyn Write) -> io::Result<Option<i32>> {
        self.run_unless(&|| false, output)
    }

    /// As [`Self::run`], but also ends the program and returns `None` once `cancelled` is true.
    pub fn run_unless(
        self,
        cancelled: &dyn Fn() -> bool,
        output: &mut dyn Write,
    ) -> io::Result<Option<i32>> {
        let Self { mut command, timeout, stderr, owner } = self;
        let (mut reader, writer) = io::pipe()?;
        if let Some(owner) = owner {
            command = command.env(processes::OWNER_VARIABLE, owner);
        }
        let mut child = command
            .stdout(writer.try_clone()?)
            .stderr(stderr.unwrap_or(writer.into()))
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
