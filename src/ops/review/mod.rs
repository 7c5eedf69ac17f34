//! Judges a task's work: by its checks, by a reviewer, and against other attempts.

mod accept;
mod checks;
mod clean_checkout;
mod edit;
mod helper;
mod judge;
mod reviewer;
mod shell;
mod test_runs;
mod verify;

pub use accept::accept_doubts;
pub use checks::{OnFailure, run_checks};
pub use clean_checkout::{add_scratch_checkout, undo_side_effects_of_setup};
pub use edit::{Edit, edit_terms, warn_of_new_checks};
pub use helper::start_planner;
pub use judge::start_judge;
pub use reviewer::start_review;
pub use shell::{Shell, check_output_tail, output_tail, shell_for};
pub use verify::{check_worktree, gather_evidence, push_branch, verify};
