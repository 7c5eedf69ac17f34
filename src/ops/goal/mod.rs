//! Starts a goal, carries out its moves, and passes on what the operator says to it.

mod audit;
mod moves;
mod operator;
mod report;
mod seats;
mod start;

pub use audit::audit;
pub use moves::make_move;
pub use operator::abort_goal;
pub use operator::{arm_checkpoint, continue_goal, operators_message, tell_seats};
pub use seats::{end_workers, seat_tasks};
pub use start::{GoalOptions, GoalPlan, begin_goal, plan_goal};
