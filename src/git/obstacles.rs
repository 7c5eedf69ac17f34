//! Looks for what would keep a merge from moving its target, without taking any lock.

use std::collections::HashSet;

use fleet_model::{Branch, CommitId};

use super::inspect::unfinished_operation;
use super::pristine::obstacle_to;
use super::{Repo, UserCheckout, to_changes, to_path};
use crate::error::Result;

impl Repo {
    /// Whether something of the user's is in the way of merging `head` into `branch`: an unfinished
    /// operation, a lock, or an uncommitted file at a path that `head` has changed.
    ///
    /// This is only a forecast, which says when a merge is worth another try. The merge itself
    /// makes sure that nothing is overwritten.
    pub fn has_obstacle_to_merge(
        &self,
        head: &CommitId,
        branch: &Branch,
        main: &UserCheckout,
    ) -> Result<bool> {
        if self.is_being_rebased(branch) {
            return Ok(true);
        }
        let Some(checkout) = self.checkout_of(branch, main)? else { return Ok(false) };
        if unfinished_operation(&checkout.git_dir).is_some()
            || checkout.git_dir.join("index.lock").exists()
        {
            return Ok(true);
        }
        let diff = ["diff-tree", "-r", "-z", "--no-renames", "--merge-base"];
        let diff = self.git(&diff).args([&branch.reference(), &head.0, "--"]);
        let changes = to_changes(&diff.records()?);
        let status = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=no"];
        let records = checkout.git(&status).records()?;
        // Each record has two letters and a space before its path.
        let edited: HashSet<_> = records.iter().filter_map(|it| it.get(3..)).map(to_path).collect();
        if changes.iter().any(|change| edited.contains(&change.path)) {
            return Ok(true);
        }
        let added = changes.iter().filter(|change| change.is_added);
        let present: Vec<_> =
            added.filter_map(|change| obstacle_to(&checkout.top, &change.path)).collect();
        let untracked = checkout.git(&["--literal-pathspecs", "ls-files", "-z", "--others", "--"]);
        Ok(!present.is_empty() && !untracked.args(present).paths()?.is_empty())
    }
}
