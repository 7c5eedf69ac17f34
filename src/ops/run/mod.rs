//! Runs tasks to the end without the user: through checks, review, repairs and merge.
//!
//! `tasks` works out which tasks a run has, and records them. `driver` then loops: `next` decides
//! each task's next action, and the driver carries the actions out until nothing more can move.

mod actions;
mod after;
mod attempts;
mod driver;
mod github_poller;
mod goal;
mod member;
mod meter;
mod next;
mod obstructed;
mod plan;
mod reader;
mod start;
mod step_failures;
mod tasks;
mod undriven;

pub use after::{start_if_ready, start_ready_tasks};
pub use driver::{RunObserver, RunResult, drive};
pub use goal::drive_goal;
pub use next::{NextAction, RunPolicy, WhenStuck, next_actions};
pub use plan::tasks_of_plan;
pub use tasks::{Overrides, RunTasks, register, tasks_of_spawned};
pub use undriven::undriven;
