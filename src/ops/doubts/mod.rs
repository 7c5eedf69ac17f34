//! Looks for reasons to doubt a task's work, from its commits alone. No check runs here.

mod carried;
mod commit_files;
mod contents;
mod examination;

pub use carried::why_carries_held_work;
pub use examination::{Examination, TestsFrom, add_doubt_about_ci};
