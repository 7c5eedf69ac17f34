//! Headless runs: `fleet exec` and `fleet fanout` run an agent with no pane and no worktree.
//!
//! `exec` sets a run up as a task in the ledger. `execution` then retries and reroutes until the
//! run has a result, and `attempt` runs the agent once.

mod artifact;
mod attempt;
mod exec;
mod execution;
mod fanout;
mod profile;

pub use exec::{HeadlessOptions, exec};
pub use fanout::{FanoutAnswer, FanoutOutcome, fanout};
