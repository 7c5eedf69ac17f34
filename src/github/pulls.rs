//! Opens, reads and merges pull requests.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use fleet_model::{Branch, CommitId, GithubRepo, IssueNumber, MergeMethod, PrPush, PrStatus};
use serde::Deserialize;
use serde_json::json;

use super::client::{Method, encoded};
use super::{GitHub, User};
use crate::error::{Code, Error, Result};

/// These two hidden marks enclose the part of a pull request's description that fleet writes.
const SECTION_BEGIN: &str = "<!-- fleet:begin -->";
const SECTION_END: &str = "<!-- fleet:end -->";

/// A repository's settings, as the API returns them.
#[derive(Debug, Deserialize)]
pub struct Repository {
    pub full_name: String,
    pub default_branch: Branch,
    allow_merge_commit: Option<bool>,
    allow_squash_merge: Option<bool>,
}

/// A pull request, as the API returns it.
#[derive(Debug, Deserialize)]
pub struct PullRequest {
    pub number: IssueNumber,
    pub html_url: String,
    state: String,
    body: Option<String>,
    merged_at: Option<String>,
    merge_commit_sha: Option<CommitId>,
    /// Whether it merges without conflicts. `None` in a list of pull requests, and while GitHub is
    /// still computing it.
    mergeable: Option<bool>,
    mergeable_state: Option<String>,
    #[serde(default)]
    draft: bool,
    head: Tip,
    base: Tip,
}

/// One side of a pull request: a branch and its commit.
#[derive(Debug, Deserialize)]
struct Tip {
    sha: CommitId,
    #[serde(rename = "ref")]
    branch: Branch,
    /// `None` if that repository has been deleted.
    repo: Option<RepositoryName>,
}

#[derive(Debug, Deserialize)]
struct RepositoryName {
    full_name: String,
}

#[derive(Deserialize)]
struct Review {
    user: Option<User>,
    state: String,
}

impl Repository {
    /// The first of `merge`, `squash` and `rebase` that the repository does not forbid.
    fn preferred_merge_method(&self) -> &'static str {
        match (self.allow_merge_commit, self.allow_squash_merge) {
            (Some(false), Some(false)) => "rebase",
            (Some(false), _) => "squash",
            _ => "merge",
        }
    }
}

impl PullRequest {
    /// The pull request's status, compared with what fleet last pushed.
    pub fn status(&self, PrPush { head, into, .. }: &PrPush) -> PrStatus {
        if self.base.branch != *into {
            PrStatus::Retargeted(self.base.branch.clone())
        } else if self.merged_at.is_some() {
            PrStatus::Merged(self.merge_commit_sha.clone().unwrap_or(self.head.sha.clone()))
        } else if self.state != "open" {
            PrStatus::Closed
        } else if self.head.sha != *head {
            PrStatus::Moved(self.head.sha.clone())
        } else if self.mergeable == Some(false) {
            PrStatus::Conflicted
        } else {
            PrStatus::Open
        }
    }

    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    /// Its own branch, and the branch that it goes into.
    pub fn branches(&self) -> (&Branch, &Branch) {
        (&self.head.branch, &self.base.branch)
    }

    /// Whether its branch is in the repository `slug`, and not in a fork.
    pub fn is_from(&self, slug: &str) -> bool {
        self.head.repo.as_ref().is_some_and(|repo| repo.full_name.eq_ignore_ascii_case(slug))
    }

    /// Whether it was closed without being merged.
    pub fn was_closed_unmerged(&self) -> bool {
        self.state != "open" && self.merged_at.is_none()
    }

    /// The newest commit of the pull request's branch.
    pub fn head(&self) -> &CommitId {
        &self.head.sha
    }
}

impl GitHub<'_> {
    /// Fetches the repository's settings.
    pub fn repository(&self) -> Result<Repository> {
        let response = self.get("")?;
        if response.is_missing() {
            let GithubRepo { host, slug, .. } = self.github_repo;
            let problem = format!("{host} has no repository {slug} that your account can see");
            return Err(Error::new(Code::NotGithub, problem)
                .hint("see `gh auth status` and `git remote -v`"));
        }
        response.json()
    }

    /// Fetches a pull request by its number.
    pub fn pull(&self, number: IssueNumber) -> Result<PullRequest> {
        self.get(&format!("pulls/{number}"))?.json()
    }

    /// As [`Self::pull`], for a number that may be no pull request's.
    pub fn find_pull(&self, number: IssueNumber) -> Result<Option<PullRequest>> {
        let response = self.get(&format!("pulls/{number}"))?;
        if response.is_missing() { Ok(None) } else { response.json().map(Some) }
    }

    /// The branch's open pull request, or else a pull request that has merged exactly `head`.
    /// `None` if there is neither.
    pub fn pull_of(&self, branch: &Branch, head: &CommitId) -> Result<Option<PullRequest>> {
        let owner = self.github_repo.slug.split('/').next().unwrap_or_default();
        let path = format!("pulls?state=all&head={}", encoded(&format!("{owner}:{branch}")));
        let mut pulls: Vec<PullRequest> = self.list(&path, None)?.unwrap_or_default();
        pulls.retain(|pull| {
            pull.state == "open" || (pull.merged_at.is_some() && pull.head.sha == *head)
        });
        Ok(pulls.into_iter().min_by_key(|pull| pull.state != "open"))
    }

    /// Opens a pull request from `branch` into `into`.
    pub fn open_pull(
        &self,
        branch: &Branch,
        into: &Branch,
        title: &str,
        description: &str,
    ) -> Result<PullRequest> {
        let body = with_fleet_section("", description);
        let pull = json!({ "title": title, "head": branch, "base": into, "body": body });
        self.send(Method::Post, "pulls", Some(pull))?.json()
    }

    /// Rewrites fleet's own part of the description, and leaves what people wrote around it.
    pub fn update_description(&self, pull: &PullRequest, description: &str) -> Result<()> {
        let old = pull.body.as_deref().unwrap_or_default();
        let body = with_fleet_section(old, description);
        if body == old {
            return Ok(());
        }
        let path = format!("pulls/{}", pull.number);
        self.send(Method::Patch, &path, Some(json!({ "body": body })))?.ensure_success()
    }

    /// Says why the pull request must not be merged yet: a review asks for changes, it is a draft,
    /// or the branch's rules forbid it. `None` if nothing stands in the way.
    ///
    /// fleet checks this itself, since GitHub would let an administrator's token merge regardless.
    pub fn objection_to(&self, number: IssueNumber) -> Result<Option<String>> {
        let pull = self.pull_with_mergeability(number)?;
        if let Some(login) = self.reviewer_asking_for_changes(number)? {
            return Ok(Some(format!("{login} has asked for changes, which is yours to answer")));
        }
        if pull.draft {
            return Ok(Some("it is a draft".into()));
        }
        let objection = match pull.mergeable_state.as_deref() {
            Some("blocked") => {
                "the branch's rules hold it back, as for a review that is still required"
            }
            Some("behind") => "the branch's rules want it brought up to date with its base",
            _ => return Ok(None),
        };
        Ok(Some(objection.into()))
    }

    /// The login of a reviewer whose latest verdict asks for changes.
    fn reviewer_asking_for_changes(&self, number: IssueNumber) -> Result<Option<String>> {
        let reviews: Vec<Review> =
            self.list(&format!("pulls/{number}/reviews"), None)?.unwrap_or_default();
        // Reviews come oldest first, so each reviewer's later verdict replaces the earlier one.
        let latest: BTreeMap<_, _> = reviews
            .into_iter()
            .filter(|review| !matches!(review.state.as_str(), "COMMENTED" | "PENDING"))
            .filter_map(|review| Some((review.user?.login, review.state)))
            .collect();
        Ok(latest
            .into_iter()
            .find(|(_, state)| state == "CHANGES_REQUESTED")
            .map(|(login, _)| login))
    }

    /// Fetches a pull request, retrying until GitHub knows whether it can be merged. GitHub starts
    /// to compute that only when it is asked, and again whenever the base moves.
    fn pull_with_mergeability(&self, number: IssueNumber) -> Result<PullRequest> {
        for pause_seconds in [1, 2, 4, 0] {
            let pull = self.pull(number)?;
            if pull.mergeable.is_some() || pull.state != "open" {
                return Ok(pull);
            }
            thread::sleep(Duration::from_secs(pause_seconds));
        }
        let problem = format!("GitHub has yet to work out whether #{number} can be merged");
        Err(Error::new(Code::Unreachable, problem).hint("try again in a minute"))
    }

    /// Merges the pull request if its branch is still at `head`, and returns the new commit. The
    /// inner `Err` is GitHub's reason for refusing.
    pub fn merge_pull(
        &self,
        number: IssueNumber,
        head: &CommitId,
        method: MergeMethod,
    ) -> Result<std::result::Result<CommitId, String>> {
        #[derive(Deserialize)]
        struct Merged {
            sha: CommitId,
        }
        let repository = self.repository()?;
        let method = match method {
            MergeMethod::MergeCommit => repository.preferred_merge_method(),
            MergeMethod::Squash => "squash",
            MergeMethod::Rebase => "rebase",
        };
        let body = json!({ "sha": head, "merge_method": method });
        let response = self.send(Method::Put, &format!("pulls/{number}/merge"), Some(body))?;
        Ok(match response.status {
            405 | 409 => Err(format!("GitHub says: {}", response.message())),
            _ => Ok(response.json::<Merged>()?.sha),
        })
    }
}

/// Replaces fleet's section in the description `body`, or appends the section if there is none.
fn with_fleet_section(body: &str, section: &str) -> String {
    if let Some((before, rest)) = body.split_once(SECTION_BEGIN)
        && let Some((_, after)) = rest.rsplit_once(SECTION_END)
    {
        return format!("{before}{SECTION_BEGIN}\n{section}{SECTION_END}{after}");
    }
    format!("{body}\n\n{SECTION_BEGIN}\n{section}{SECTION_END}").trim_start().into()
}
