//! Judges a task's work: by its checks, by a reviewer, and against other attempts.

mod accept;
mod checks;
mod clean_checkout;
mod edit;
mod helper;
mod history;
mod judge;
mod reviewer;
mod scratch;
mod shell;
mod test_runs;
mod verify;

pub use accept::accept_doubts;
pub use checks::OnFailure;
pub use clean_checkout::{check_in_clean_checkout, confirming_failure};
pub use edit::{Edit, edit_terms, warn_of_new_checks};
pub use helper::start_planner;
pub use judge::start_judge;
pub use reviewer::start_review;
pub use scratch::{CleanRun, Method, Reuse, Scratch, TaskCheck};
pub use shell::{Shell, check_output_tail, output_tail};
pub use verify::{check_worktree, gather_evidence, push_branch, verify};
