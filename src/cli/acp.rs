//! `fleet acp`, the hidden command that stands between a worker's pane and a server of the Agent Client Protocol.

use super::{Exit, Result, caller};
use crate::acp;

/// Run a server of the Agent Client Protocol as a worker's agent
#[derive(clap::Args)]
pub struct Args {
    /// Send the text on standard input, and end with that turn
    #[arg(long)]
    print: bool,
    /// The server's command line
    #[arg(last = true, required = true)]
    server: Vec<String>,
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        let this = caller::this_process()?;
        acp::run(&self.server, self.print, this.folder, this.env).map(|()| Exit::Success)
    }
}
