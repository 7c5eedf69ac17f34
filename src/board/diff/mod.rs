//! The Diff tab: a task's patch, and the user's comments on its lines.

pub mod comments;
pub mod patch;
pub mod review;
pub mod store;
pub mod syntax;
