//! Decides each task's next action, and carries the actions out until nothing more can move.

mod attempts;
mod driver;
mod goal;
mod next;
mod pr_poller;
mod start;
mod tasks;

pub use driver::{RunObserver, drive};
pub use goal::drive_goal;
pub use next::{Next, next_actions, run_policy};
pub use tasks::{Overrides, RunTasks, register, tasks_of_plan, tasks_of_spawned};
