//! The paths through which commands and the link to a far machine communicate.

use std::path::PathBuf;

/// The folder of one machine's link.
#[derive(Clone)]
pub struct LinkDir(pub PathBuf);

impl LinkDir {
    /// The lock that the link holds for as long as it lives.
    pub fn lock(&self) -> PathBuf {
        self.0.join("lock")
    }

    /// The file that says whether the link has caught up, or has found the machine unreachable.
    pub fn status(&self) -> PathBuf {
        self.0.join("status.json")
    }

    /// The folder that holds a [`QueryDir`] for each command that waits for a reply.
    pub fn queries(&self) -> PathBuf {
        self.0.join("queries")
    }

    pub fn log(&self) -> PathBuf {
        self.0.join("link.log")
    }
}

pub struct QueryDir(pub PathBuf);

impl QueryDir {
    /// The query, which stays until the command has its reply.
    pub fn query(&self) -> PathBuf {
        self.0.join("query.json")
    }

    pub fn reply(&self) -> PathBuf {
        self.0.join("reply.json")
    }

    /// The pipe that wakes the command.
    pub fn wake_pipe(&self) -> PathBuf {
        self.0.join("wake")
    }
}
