//! Starts a goal, carries out its moves, and passes on what the operator says to it.
//!
//! In a goal, an advisor directs implementers, whose work is merged into the goal's own branch.
//! Each participant is a *seat* and has a task. The goal's state is kept in the advisor's task, so
//! functions take that task as `advisor`. The operator is the user. See docs/goals.md.
//!
//! The model's `Goal::next_move` chooses each move, and the driver in `ops::run` calls
//! [`make_move`].

mod audit;
mod moves;
mod operator;
mod report;
mod seats;
mod start;

pub use audit::audit;
pub use moves::{fast_forward_implementer, make_move};
pub use operator::{abort_goal, continue_goal, operators_message, set_checkpoint, tell_seats};
pub use seats::{end_workers, seat_tasks, why_not_hand_over, why_not_settle};
pub use start::{GoalOptions, GoalPlan, begin_goal, plan_goal};
