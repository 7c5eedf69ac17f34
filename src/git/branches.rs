//! Lists and deletes local branches.

use std::collections::HashMap;

use fleet_model::{Branch, CommitId};

use super::Repo;
use crate::error::Result;

impl Repo {
    /// The tip of every local branch.
    pub fn all_tips(&self) -> Result<HashMap<Branch, CommitId>> {
        self.tips([Branch::default()].iter())
    }

    /// Whether any worktree is on the branch or is rebasing it, even a worktree whose folder is away.
    pub fn is_in_use(&self, branch: &Branch) -> Result<bool> {
        let listed = self.git(&["worktree", "list", "--porcelain", "-z"]).records()?;
        let wanted = format!("branch {}", branch.reference()).into_bytes();
        Ok(listed.contains(&wanted) || self.is_being_rebased(branch))
    }

    /// The name of a rescue ref that has the commit in its history, if there is any.
    pub fn rescue_ref_with(&self, commit: &CommitId) -> Result<Option<String>> {
        let find = ["for-each-ref", "--count=1", "--format=%(refname)", "--contains", &commit.0];
        let found = self.git(&find).args(["refs/fleet/rescue/"]).text()?;
        Ok(Some(found).filter(|name| !name.is_empty()))
    }

    /// Deletes the branch and its settings, such as its upstream. Fails unless it is at `tip`.
    pub fn delete_branch(&self, branch: &Branch, tip: &CommitId) -> Result<()> {
        self.git(&["update-ref", "--no-deref", "-d", &branch.reference(), &tip.0]).run()?;
        // Git fails if the branch has no settings.
        let _ = self.git(&["config", "--remove-section", &format!("branch.{branch}")]).run();
        Ok(())
    }
}
