use fleet_runners::Key;

use super::{Exit, Out, Result};
use crate::ops::{lookup, worker};
use fleet_model::text::counted;

/// Press keys in a worker's pane; refused at a permission prompt
#[derive(clap::Args)]
pub struct Args {
    name: String,
    /// One character, or a key such as Enter, Escape, Down or C-u
    #[arg(required = true, value_name = "KEY")]
    keys: Vec<Key>,
}

impl Args {
    pub fn run(self, out: Out) -> Result<Exit> {
        let cx = out.context()?;
        let views =
            [worker::press_keys(&cx, &lookup::task_to_change(&cx, &self.name)?, &self.keys)?];
        out.outcomes(&views, |_| format!("pressed {}", counted(self.keys.len(), "key")));
        Ok(Exit::worst(&views, Exit::by_refusal))
    }
}
