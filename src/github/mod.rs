//! The only GitHub: its REST API, through the user's own `gh`.

mod ci;
mod client;
mod issues;
mod pulls;
mod remote;

pub use client::GitHub;
pub use issues::{Comment, Issue};
pub use remote::github_repo_at;

#[derive(Debug, Clone, serde::Deserialize)]
pub struct User {
    pub login: String,
}
