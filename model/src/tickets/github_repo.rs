//! Identifies a repository on GitHub.

use serde::{Deserialize, Serialize};

/// A repository on GitHub, and the remote that leads to it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct GithubRepo {
    pub remote: String,
    pub host: String,
    /// `owner/name`.
    pub slug: String,
}
