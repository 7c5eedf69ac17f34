//! What a remote is and has.

use super::Repo;
use crate::error::Result;
use crate::model::{Branch, CommitId};

impl Repo {
    /// As it is written, and as `insteadOf` rewrites it.
    pub fn remote_urls(&self, remote: &str) -> Result<Vec<String>> {
        let written = self.git(&["config", &format!("remote.{remote}.url")]).answer()?;
        Ok(written
            .into_iter()
            .chain([self.git(&["remote", "get-url", "--", remote]).text()?])
            .collect())
    }

    pub fn remote_tip(&self, remote: &str, branch: &Branch) -> Result<Option<CommitId>> {
        let listed = self.git(&["ls-remote", "--", remote, &branch.reference()]).text()?;
        let mut tips = listed.lines().filter_map(|line| line.split_once('\t'));
        Ok(tips
            .find(|(_, name)| *name == branch.reference())
            .map(|(commit, _)| CommitId(commit.into())))
    }

    /// Moves only the branch's remote-tracking reference.
    pub fn fetch(&self, remote: &str, branch: &Branch) -> Result<()> {
        let refspec = format!("+{}:{}", branch.reference(), branch.on(remote));
        let quietly = [
            "--quiet",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
            "--no-auto-maintenance",
        ];
        self.git(&["fetch"]).args(quietly).args(["--", remote, &refspec]).run()
    }
}
