//! What should happen next: to one task, to all the tasks of a run, and to a goal.

mod attention;
mod goal_moves;
mod next;
mod outcome;
pub mod schedule;
pub mod waiting;

pub use attention::*;
pub use goal_moves::*;
pub use next::*;
pub use outcome::*;
