//! All of fleet's use of GitHub. It calls the REST API through the user's own `gh`, so fleet never
//! handles a token.
//!
//! `client` sends requests. `issues`, `pulls` and `ci` add the methods for their subjects to
//! [`GitHub`], and `remote` finds the repository that a git remote names.

mod ci;
mod client;
mod issues;
mod pulls;
mod remote;
mod response;

pub use client::GitHub;
pub use issues::{Comment, Issue};
pub use remote::github_repo_at;
use serde::Deserialize;

/// A GitHub account.
#[derive(Debug, Clone, Deserialize)]
pub struct User {
    pub login: String,
}
