//! The repository on GitHub, and the target as it stands there.

use super::{Fleet, spawn};
use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::github::{self, GitHub};
use crate::system::lock::Lock;
use fleet_model::{Branch, CommitId, GithubRepo, Task};

impl Fleet {
    /// Also its default branch. This is where a missing `gh`, sign-in or repository is found out.
    pub(super) fn github_repo(&self) -> Result<(GithubRepo, Branch)> {
        let remote = self.github_remote()?;
        let github_repo = github::github_repo_at(&remote, &self.repo()?.remote_urls(&remote)?)?;
        let found = GitHub::reader(&github_repo).repository()?;
        // A repository that was renamed answers under its old name too, but only to reads.
        Ok((GithubRepo { slug: found.full_name, ..github_repo }, found.default_branch))
    }

    pub(super) fn github_remote(&self) -> Result<String> {
        spawn::choose_remote(self.repo()?, &self.users_config()?, "this needs a remote on GitHub")
    }

    pub(super) fn lock_github(&self, task: &Task) -> Result<Lock> {
        Lock::acquire(&self.ledger.dir.github_lock(&task.spec.repo))
    }

    /// Where the task's target is now: on the remote, if that is where the task lands.
    pub(super) fn fresh_tip(&self, task: &Task, into: &Branch) -> Result<CommitId> {
        if !task.lands_by_pr() {
            return self.tip_of(into);
        }
        let remote = task
            .remote
            .pr_push
            .as_ref()
            .map_or_else(|| self.github_remote(), |it| Ok(it.github_repo.remote.clone()))?;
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
