//! Runs tasks to the end without the user: through checks, review, repairs and merge.
//!
//! `tasks` works out which tasks a run has, and records them. `driver` then loops: `next` decides
//! each task's next action, and the driver carries the actions out until nothing more can move.

mod attempts;
mod driver;
mod goal;
mod member;
mod next;
mod plan;
mod pr_poller;
mod start;
mod tasks;

pub use driver::{RunObserver, drive};
pub use goal::drive_goal;
pub use next::{NextAction, next_actions, run_policy};
pub use plan::tasks_of_plan;
pub use tasks::{Overrides, RunTasks, register, tasks_of_spawned};
