//! Supports the main agent, which is the user's own Claude Code or Codex session that runs fleet.
//!
//! This covers the skill that teaches the agent, the notes that outlast its session, the checks
//! behind the plugin's hooks, and its replacement by a fresh session. See docs/main-agent.md.

mod context_hook;
mod edit_hook;
mod notes;
mod rollover;
mod skill;
mod stop_hook;

pub use context_hook::{RolloverDue, Session, measure_context, rollover_due};
pub use edit_hook::{RefusedEdit, refuse_edit};
pub use notes::{add_note, drop_lesson, drop_note, list_notes};
pub use rollover::{PANE_NAME, Successor, acknowledge_rollover, become_successor, rollover};
pub use skill::install_skill;
pub use stop_hook::unattended_tasks;
