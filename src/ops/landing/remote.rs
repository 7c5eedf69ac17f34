//! The repository on GitHub, and the target as it stands there.

use fleet_model::{Branch, CommitId, GithubRepo, Task};

use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::github::{self, GitHub};
use crate::ledger::Ledger;
use crate::ops::context::Context;
use crate::ops::{merge, spawn};
use crate::system::lock::Lock;

/// Also its default branch. This is where a missing `gh`, sign-in or repository is found out.
pub fn find_github_repo(cx: &Context) -> Result<(GithubRepo, Branch)> {
    let remote = github_remote(cx)?;
    let github_repo = github::github_repo_at(&remote, &cx.repo()?.remote_urls(&remote)?, cx.env())?;
    let found = GitHub::reader(&github_repo, cx.env()).repository()?;
    // A repository that was renamed answers under its old name too, but only to reads.
    Ok((GithubRepo { slug: found.full_name, ..github_repo }, found.default_branch))
}

pub fn github_remote(cx: &Context) -> Result<String> {
    spawn::choose_remote(cx.repo()?, &cx.users_config()?, "this needs a remote on GitHub")
}

pub fn lock_github(ledger: &Ledger, task: &Task) -> Result<Lock> {
    Lock::acquire(&ledger.dir.github_lock(&task.spec.repo))
}

/// Where the task's target is now: on the remote, if that is where the task lands.
pub fn fresh_tip(cx: &Context, task: &Task, into: &Branch) -> Result<CommitId> {
    if !task.lands_by_pr() {
        return merge::tip_of(cx, into);
    }
    let remote = task
        .remote
        .pr_push
        .as_ref()
        .map_or_else(|| github_remote(cx), |it| Ok(it.github_repo.remote.clone()))?;
    lock_github(&cx.ledger, task)
        .and_then(|_lock| Repo::new(&task.spec.repo, cx.env()).fetch(&remote, into))?;
    tracked_tip(cx, &remote, into)
}

pub fn tracked_tip(cx: &Context, remote: &str, branch: &Branch) -> Result<CommitId> {
    let repo = cx.repo()?;
    let tip = if repo.is_valid_branch(branch)? { repo.resolve(&branch.on(remote))? } else { None };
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
