//! Serves the agent that drives fleet: its skill, its notes, and its replacement by a fresh session.

mod notes;
mod rollover;
mod skill;
mod stop_hook;

pub use notes::{add_note, drop_note, list_notes};
pub use rollover::{PANE_NAME, Successor, acknowledge, become_successor, rollover};
pub use skill::install;
pub use stop_hook::unattended_tasks;
