//! Passes the agent's command line and environment from the launching command to the new host.
//!
//! They travel as one line of JSON through a named pipe. The environment may hold secrets, and this
//! way it never appears in a process's arguments, in the runner or on a disk.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::Duration;

use fleet_model::{Conversation, MessageId};
use fleet_process::Environment;
use rustix::event::PollFlags;
use serde::{Deserialize, Serialize};

use crate::error::{IoContext, Result};
use crate::home::WorkerDir;
use crate::system::{await_ready, wake_pipe};

/// What a host needs in order to start its agent.
#[derive(Default, Serialize, Deserialize)]
pub struct Launch {
    pub argv: Vec<String>,
    /// The command line of a program that runs beside the agent, for as long as the agent does.
    #[serde(default)]
    pub companion: Option<Vec<String>>,
    /// The agent's environment.
    pub env: Environment,
    /// The environment of the launching command. After a usage limit, the host builds the next
    /// worker's environment from it.
    pub callers: Environment,
    pub config_file: PathBuf,
    /// The message whose line is in `argv`, if any.
    pub first: Option<MessageId>,
    /// The conversation that the agent continues, if any.
    pub resume: Option<Conversation>,
    #[serde(default)]
    pub side_panes: SidePanes,
}

/// The shell commands that run in panes beside the agent's, and their environment.
#[derive(Default, Serialize, Deserialize)]
pub struct SidePanes {
    pub commands: Vec<String>,
    pub env: Environment,
}

/// The launching command's end of the pipe. Keep it until the host has started, because a pipe
/// loses its contents when its last user closes it. Dropping it removes the pipe.
pub struct LaunchSender {
    path: PathBuf,
    pipe: File,
}

impl LaunchSender {
    /// Creates the pipe in the worker's folder.
    pub fn open(dir: &WorkerDir) -> Result<Self> {
        let path = dir.launch_pipe();
        Ok(Self { pipe: wake_pipe::make_pipe(&path)?, path })
    }

    /// Writes the launch. If it does not fit in the pipe, this waits for the host to read, and
    /// fails if the host reads nothing for `timeout`.
    pub fn send(&mut self, launch: &Launch, timeout: Duration) -> Result<()> {
        let mut line = serde_json::to_vec(launch).cannot("describe the launch")?;
        line.push(b'\n');
        let mut unsent = &line[..];
        while !unsent.is_empty() {
            match self.pipe.write(unsent) {
                Ok(count) => unsent = &unsent[count..],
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

/// Reads the launch, in the host. If the sender has died, this fails and does not wait for ever.
pub fn receive(dir: &WorkerDir) -> Result<Launch> {
    let read = || -> io::Result<Launch> {
        // A blocking open would wait for a writer. The read that follows does block, but it ends at
        // once if there is no writer.
        let pipe =
            File::options().read(true).custom_flags(libc::O_NONBLOCK).open(dir.launch_pipe())?;
        rustix::fs::fcntl_setfl(&pipe, rustix::fs::OFlags::empty())?;
        let mut line = String::new();
        BufReader::new(pipe).read_line(&mut line)?;
        Ok(serde_json::from_str(&line)?)
    };
    read().cannot("receive the launch")
}
