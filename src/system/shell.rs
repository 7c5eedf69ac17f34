//! Runs a user's command line under a time limit.

use std::io::{self, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::event::PollFlags;
use rustix::process::{Pid, Signal, kill_process_group};

use super::{Environment, await_ready, processes};
use crate::error::{Context, Result};

/// How soon an exit is noticed when a child of the command keeps its output open.
const LOOK_EVERY: Duration = Duration::from_millis(50);

pub struct Script<'a> {
    pub line: &'a str,
    pub dir: &'a Path,
    pub env: &'a Environment,
    pub owner: &'a Path,
    pub timeout: Duration,
}

impl Script<'_> {
    /// The exit code as a shell reports it, or `None` if it timed out or was cancelled.
    pub fn run(&self, output: &mut dyn Write, cancelled: &dyn Fn() -> bool) -> Result<Option<i32>> {
        self.supervise(output, cancelled).cannot(format_args!("run `{}`", self.line))
    }

    fn supervise(
        &self,
        output: &mut dyn Write,
        cancelled: &dyn Fn() -> bool,
    ) -> io::Result<Option<i32>> {
        let (mut reader, writer) = io::pipe()?;
        let mut child = Command::new("/bin/sh")
            .args(["-c", "--", self.line])
            .current_dir(self.dir)
            .env_clear()
            .envs(self.env)
            .env(processes::OWNER_VARIABLE, self.owner)
            .stdin(Stdio::null())
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .process_group(0)
            .spawn()?;
        let started = Instant::now();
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
            if status.is_some() || cancelled() || started.elapsed() >= self.timeout {
                break status;
            }
            if copy(LOOK_EVERY)? == Some(0) {
                std::thread::sleep(Duration::from_millis(2));
            }
        };
        if status.is_none() {
            processes::end_owned_by(self.owner);
            let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
            child.wait()?;
        }
        // Bounded, in case a writer has escaped.
        for _ in 0..16 {
            if copy(Duration::ZERO)?.unwrap_or(0) == 0 {
                break;
            }
        }
        Ok(status.and_then(|status| status.code().or(status.signal().map(|signal| 128 + signal))))
    }
}
