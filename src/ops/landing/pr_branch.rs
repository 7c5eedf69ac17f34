//! Finds the branch of a pull request, for a task to work on.

use fleet_model::{Branch, IssueNumber};

use super::remote::find_github_repo;
use crate::error::{Code, Error, Result};
use crate::github::GitHub;
use crate::ops::context::Context;
use crate::ops::spawn::ExistingBranch;

/// A pull request that a task is to work on.
pub struct PrBranch {
    pub branch: ExistingBranch,
    /// The full name of the branch that it goes into: the local branch, or else the remote's.
    pub target: String,
}

/// Fetches an open pull request's commits, and those of its target.
///
/// A pull request from a fork gets the local branch `pr-N`, since the fork's own name for its branch
/// may be one that this repository uses too.
pub fn fetch_pr_branch(cx: &Context, number: IssueNumber) -> Result<PrBranch> {
    let (github_repo, _) = find_github_repo(cx)?;
    let (repo, remote) = (cx.repo()?, &github_repo.remote);
    let pull = GitHub::reader(&github_repo, cx.env()).find_pull(number)?.filter(|it| it.is_open());
    let pull = pull.ok_or_else(|| {
        let problem = format!("{} has no open pull request #{number}", github_repo.slug);
        Error::new(Code::BadInput, problem).hint("see `gh pr list`")
    })?;
    let (own, into) = pull.branches();
    repo.fetch(remote, into)?;
    let is_local = repo.resolve(&into.reference())?.is_some();
    let target = if is_local { into.reference() } else { into.tracking_ref(remote) };
    let (branch, source) = if pull.is_from(&github_repo.slug) {
        repo.fetch(remote, own)?;
        (own.clone(), own.tracking_ref(remote))
    } else {
        cx.caller.warn(format!(
            "#{number} comes from a fork. Its code will run with your rights, and `fleet ship` would open \
             a pull request of your own"
        ));
        let source = format!("refs/fleet/pull/{number}");
        repo.fetch_ref(remote, &format!("refs/pull/{number}/head"), &source)?;
        (Branch(format!("pr-{number}")), source)
    };
    Ok(PrBranch { branch: ExistingBranch { branch, source: Some(source) }, target })
}
