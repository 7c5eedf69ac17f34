//! Finds the repository on GitHub, and the commit that a target is at on the remote.

use fleet_model::{Branch, CommitId, GithubRepo, Task};

use crate::error::{Code, Error, Result};
use crate::git::Repo;
use crate::github::{self, GitHub};
use crate::ledger::Ledger;
use crate::ops::context::Context;
use crate::ops::{merge, spawn};
use crate::system::lock::Lock;

/// Returns the repository on GitHub and its default branch. This asks GitHub, so it fails early if
/// `gh` is missing, the user is not signed in, or the repository does not exist.
pub fn find_github_repo(cx: &Context) -> Result<(GithubRepo, Branch)> {
    let remote = github_remote(cx)?;
    let github_repo = github::github_repo_at(&remote, &cx.repo()?.remote_urls(&remote)?, cx.env())?;
    let found = GitHub::reader(&github_repo, cx.env()).repository()?;
    // A renamed repository answers only reads under its old name, so use the name that
    // GitHub gives.
    Ok((GithubRepo { slug: found.full_name, ..github_repo }, found.default_branch))
}

/// Returns the name of the git remote to use for GitHub, such as `origin`.
pub fn github_remote(cx: &Context) -> Result<String> {
    spawn::choose_remote(cx.repo()?, &cx.users_config()?, "this needs a remote on GitHub")
}

/// Takes the lock that makes fleet's processes write to GitHub, and fetch from it, one at a time.
pub fn lock_github(ledger: &Ledger, task: &Task) -> Result<Lock> {
    Lock::acquire(&ledger.dir.github_lock(&task.spec.repo))
}

/// Returns the commit that the target is at now. For a task that lands by pull request, this
/// fetches the remote's branch. For any other task, it reads the local branch.
pub fn fetch_target_tip(cx: &Context, task: &Task, into: &Branch) -> Result<CommitId> {
    if !task.lands_by_pr() {
        return merge::tip_of(cx, into);
    }
    let remote = match &task.remote.pr_push {
        Some(pr_push) => pr_push.github_repo.remote.clone(),
        None => github_remote(cx)?,
    };
    lock_github(&cx.ledger, task)
        .and_then(|_lock| Repo::new(&task.spec.repo, cx.env()).fetch(&remote, into))?;
    remote_tracking_tip(cx, &remote, into)
}

/// Returns the commit that `branch` was at on `remote` when it was last fetched.
pub fn remote_tracking_tip(cx: &Context, remote: &str, branch: &Branch) -> Result<CommitId> {
    let repo = cx.repo()?;
    let tip = if repo.is_valid_branch(branch)? {
        repo.resolve(&branch.tracking_ref(remote))?
    } else {
        None
    };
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
