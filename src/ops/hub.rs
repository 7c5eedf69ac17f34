//! The repository on GitHub, and the target as it stands there.

use super::{Fleet, spawn};
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::github::{self, GitHub};
use crate::model::{Branch, CommitId, Hub, Task};
use crate::system::lock::Lock;

impl Fleet {
    /// Also its default branch. This is where a missing `gh`, sign-in or repository is found out.
    pub(super) fn hub(&self) -> Result<(Hub, Branch)> {
        let remote = self.remote()?;
        let hub = github::hub_at(&remote, &self.repo()?.remote_urls(&remote)?)?;
        let found = GitHub::reader(&hub).repository()?;
        // A repository that was renamed answers under its old name too, but only to reads.
        Ok((Hub { slug: found.full_name, ..hub }, found.default_branch))
    }

    pub(super) fn remote(&self) -> Result<String> {
        spawn::remote(self.repo()?, &self.users_config()?, "this needs a remote on GitHub")
    }

    pub(super) fn lock_github(&self, task: &Task) -> Result<Lock> {
        Lock::acquire(&self.ledger.dir.github_lock(&task.spec.repo))
    }

    /// Where the task's target is now: on the remote, if that is where the task lands.
    pub(super) fn fresh_tip(&self, task: &Task, into: &Branch) -> Result<CommitId> {
        if !task.lands_by_pull() {
            return self.tip_of(into);
        }
        let remote =
            task.shipment.as_ref().map_or_else(|| self.remote(), |it| Ok(it.hub.remote.clone()))?;
        self.lock_github(task)
            .and_then(|_lock| Repo::from(&task.spec.repo).fetch(&remote, into))?;
        self.tracked_tip(&remote, into)
    }

    pub(super) fn tracked_tip(&self, remote: &str, branch: &Branch) -> Result<CommitId> {
        let repo = self.repo()?;
        let tip =
            if repo.is_valid_branch(branch)? { repo.resolve(&branch.on(remote))? } else { None };
        tip.ok_or_else(|| {
            Error::new(
                Code::UnknownBase,
                format!(
                    "{remote} is not known to have a branch {:?} for pull requests to go into",
                    branch.0
                ),
            )
            .hint(format!("run `git fetch {remote}`, or name another with --into"))
        })
    }
}
