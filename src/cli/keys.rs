//! `fleet keys`: presses keys in a worker's pane.

use fleet_model::text::counted;
use fleet_runners::Key;

use super::{Exit, Out, Result};
use crate::ops::{lookup, worker};

/// Press keys in a worker's pane; refused while the agent asks for a permission
#[derive(clap::Args)]
pub struct Args {
    /// The task in whose pane to press the keys
    name: String,
    /// One character, or a key such as Enter, Escape, Down or C-u
    #[arg(required = true, value_name = "KEY")]
    keys: Vec<Key>,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        let task = lookup::task_to_change(&cx, &self.name)?;
        let views = [worker::press_keys(&cx, &task, &self.keys)?];
        out.outcomes(&views, |_| format!("pressed {}", counted(self.keys.len(), "key")));
        Ok(Exit::worst(&views, Exit::by_refusal))
    }
}
