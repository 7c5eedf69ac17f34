//! A throwaway tmux server that reads none of the user's configuration, for `fleet demo` and for
//! tests.

use std::path::PathBuf;
use std::process::Stdio;

use fleet_process::{Environment, Process};

use super::{Tmux, client};
use crate::Result;

/// A running private server. Dropping this ends the server and all its panes.
pub struct PrivateServer {
    socket: PathBuf,
    first_pane: String,
    env: Environment,
}

impl PrivateServer {
    /// Starts a server whose first pane runs `argv`.
    pub fn start(socket: PathBuf, argv: &[&str], env: &Environment) -> Result<Self> {
        let tmux = client::command(Some(&socket), env).args(["-f", "/dev/null"]);
        let create = ["new-session", "-d", "-P", "-F", "#{pane_id}", "-x", "160", "-y", "48", "--"];
        let first_pane = client::run(tmux, &[&[&create, argv].concat()])?.trim().into();
        Ok(Self { socket, first_pane, env: env.clone() })
    }

    /// Runs one tmux command on this server, and returns what it prints.
    pub fn run(&self, words: &[&str]) -> Result<String> {
        client::run(client::command(Some(&self.socket), &self.env), &[words])
    }

    /// The variables that make a process count as being in the first pane.
    pub fn inside(&self) -> [(&'static str, String); 2] {
        [("TMUX", format!("{},0,0", self.socket.display())), ("TMUX_PANE", self.first_pane.clone())]
    }

    /// A runner that opens its windows in the session of the first pane.
    pub fn runner(&self) -> Tmux {
        Tmux {
            socket: Some(self.socket.clone()),
            caller_pane: Some(self.first_pane.clone()),
            env: self.env.clone(),
        }
    }

    /// Moves a pane into the first window, in a column beside the first pane.
    pub fn show_beside(&self, pane_id: &str) -> Result<()> {
        self.run(&["join-pane", "-d", "-s", pane_id, "-t", &self.first_pane])?;
        self.run(&["set-option", "-g", "-w", "main-pane-width", "60%"])?;
        self.run(&["select-layout", "-t", &self.first_pane, "main-vertical"]).map(drop)
    }

    /// Prepares the command that shows this server in the caller's terminal.
    pub fn attach(&self) -> Process {
        client::command(Some(&self.socket), &self.env).arg("attach-session").stdin(Stdio::inherit())
    }
}

impl Drop for PrivateServer {
    fn drop(&mut self) {
        let _ = self.run(&["kill-server"]);
    }
}
