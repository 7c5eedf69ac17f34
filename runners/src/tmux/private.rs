//! A throwaway server that reads none of the user's configuration.

use std::path::PathBuf;
use std::process::Command;

use super::{Tmux, client};
use crate::Result;

/// Ends the server, and all its panes, when dropped.
pub struct PrivateServer {
    socket: PathBuf,
    first_pane: String,
}

impl PrivateServer {
    /// Starts a server whose first pane runs `argv`.
    pub fn start(socket: PathBuf, argv: &[&str]) -> Result<Self> {
        let mut tmux = client::command(Some(&socket));
        tmux.args(["-f", "/dev/null"]);
        let create = ["new-session", "-d", "-P", "-F", "#{pane_id}", "-x", "160", "-y", "48", "--"];
        let first_pane = client::run(tmux, &[&[&create, argv].concat()])?.trim().into();
        Ok(Self { socket, first_pane })
    }

    pub fn run(&self, words: &[&str]) -> Result<String> {
        client::run(client::command(Some(&self.socket)), &[words])
    }

    /// The variables that make a process count as being in the first pane.
    pub fn inside(&self) -> [(&'static str, String); 2] {
        [("TMUX", format!("{},0,0", self.socket.display())), ("TMUX_PANE", self.first_pane.clone())]
    }

    pub fn runner(&self) -> Tmux {
        Tmux { socket: Some(self.socket.clone()), caller_pane: Some(self.first_pane.clone()) }
    }

    /// Moves a pane into the first window, in a column beside the first pane.
    pub fn show_beside(&self, pane_id: &str) -> Result<()> {
        self.run(&["join-pane", "-d", "-s", pane_id, "-t", &self.first_pane])?;
        self.run(&["set-option", "-g", "-w", "main-pane-width", "60%"])?;
        self.run(&["select-layout", "-t", &self.first_pane, "main-vertical"]).map(drop)
    }

    pub fn attach(&self) -> Command {
        let mut tmux = client::command(Some(&self.socket));
        tmux.arg("attach-session");
        tmux
    }
}

impl Drop for PrivateServer {
    fn drop(&mut self) {
        let _ = self.run(&["kill-server"]);
    }
}
