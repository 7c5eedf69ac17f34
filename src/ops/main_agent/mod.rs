//! Supports the main agent, which is the user's own Claude Code or Codex session that runs fleet.
//!
//! This covers the skill that teaches the agent, the notes that outlast its session, the hook that
//! reminds it of running tasks, and its replacement by a fresh session. See docs/main-agent.md.

mod notes;
mod rollover;
mod skill;
mod stop_hook;

pub use notes::{add_note, drop_note, list_notes};
pub use rollover::{PANE_NAME, Successor, acknowledge_rollover, become_successor, rollover};
pub use skill::install_skill;
pub use stop_hook::unattended_tasks;
