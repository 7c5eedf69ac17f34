//! Runs an agent with no pane and no worktree.

mod artifact;
mod attempt;
mod exec;
mod fanout;

pub use exec::{HeadlessOptions, exec};
pub use fanout::{FanoutAnswer, FanoutOutcome, fanout};
