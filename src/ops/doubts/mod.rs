//! Looks for reasons to doubt a task's work, from its commits alone. No check runs here.

mod commit_files;
mod contents;
mod examination;

pub use examination::{Examination, TestsFrom};
