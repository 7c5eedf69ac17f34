//! The one-shot channel from a command to its host. It is a pipe, so that the environment, which
//! may hold secrets, never reaches an argv, the runner or a disk.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::Duration;

use rustix::event::PollFlags;
use serde::{Deserialize, Serialize};

use crate::error::{IoContext, Result};
use crate::home::WorkerDir;
use crate::system::{await_ready, wake_pipe};
use fleet_model::{Conversation, MessageId};
use fleet_process::Environment;

#[derive(Default, Serialize, Deserialize)]
pub struct Launch {
    pub argv: Vec<String>,
    pub env: Environment,
    /// The caller's own, from which the next worker's is made after a usage limit.
    pub callers: Environment,
    pub config_file: PathBuf,
    /// The message whose line is in `argv`.
    pub first: Option<MessageId>,
    pub resume: Option<Conversation>,
}

/// Keep this until the host has started: the pipe is emptied when its last user closes it.
pub struct LaunchSender {
    path: PathBuf,
    pipe: File,
}

impl LaunchSender {
    pub fn open(dir: &WorkerDir) -> Result<Self> {
        let path = dir.launch_pipe();
        Ok(Self { pipe: wake_pipe::make_pipe(&path)?, path })
    }

    pub fn send(&mut self, launch: &Launch, timeout: Duration) -> Result<()> {
        let mut line = serde_json::to_vec(launch).cannot("describe the launch")?;
        line.push(b'\n');
        let mut rest = &line[..];
        while !rest.is_empty() {
            match self.pipe.write(rest) {
                Ok(count) => rest = &rest[count..],
                Err(error)
                    if error.kind() == io::ErrorKind::WouldBlock
                        && await_ready(&self.pipe, PollFlags::OUT, Some(timeout)) => {}
                Err(error) => return Err(error).cannot("reach the worker's pane"),
            }
        }
        Ok(())
    }
}

impl Drop for LaunchSender {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// Fails, instead of waiting for ever, if the sender has died.
pub fn receive(dir: &WorkerDir) -> Result<Launch> {
    let read = || -> io::Result<Launch> {
        let pipe =
            File::options().read(true).custom_flags(libc::O_NONBLOCK).open(dir.launch_pipe())?;
        rustix::fs::fcntl_setfl(&pipe, rustix::fs::OFlags::empty())?;
        let mut line = String::new();
        BufReader::new(pipe).read_line(&mut line)?;
        Ok(serde_json::from_str(&line)?)
    };
    read().cannot("receive the launch")
}
