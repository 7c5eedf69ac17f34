//! Judges a task's work: by its checks, and by a reviewer.

mod checks;
mod edit;
mod helper;
mod reviewer;
mod shell;
mod verify;

pub use checks::{OnFailure, run_checks};
pub use edit::{Edit, edit_terms, warn_of_new_checks};
pub use helper::start_planner;
pub use reviewer::start_review;
pub use shell::{Shell, check_output_tail, output_tail, shell_for};
pub use verify::{check_worktree, gather_evidence, push_branch, verify};
