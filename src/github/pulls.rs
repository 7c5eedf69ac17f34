//! Opens, reads and merges pull requests.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::json;

use super::client::{Method, encoded};
use super::{GitHub, User};
use crate::error::{Code, Error, Result};
use fleet_model::{Branch, CommitId, Number, PrPush, PrStatus};

const BEGIN: &str = "<!-- fleet:begin -->";
const END: &str = "<!-- fleet:end -->";

#[derive(Debug, Deserialize)]
pub struct Repository {
    pub full_name: String,
    pub default_branch: Branch,
    allow_merge_commit: Option<bool>,
    allow_squash_merge: Option<bool>,
}

#[derive(Debug, Deserialize)]
pub struct PullRequest {
    pub number: Number,
    pub html_url: String,
    state: String,
    body: Option<String>,
    merged_at: Option<String>,
    merge_commit_sha: Option<CommitId>,
    /// `None` in a list, and while GitHub works it out.
    mergeable: Option<bool>,
    mergeable_state: Option<String>,
    #[serde(default)]
    draft: bool,
    head: Tip,
    base: Tip,
}

#[derive(Debug, Deserialize)]
struct Tip {
    sha: CommitId,
    #[serde(rename = "ref")]
    branch: Branch,
}

#[derive(Deserialize)]
struct Review {
    user: Option<User>,
    state: String,
}

impl PullRequest {
    pub fn status(&self, PrPush { head, into, .. }: &PrPush) -> PrStatus {
        match &self.merged_at {
            _ if self.base.branch != *into => PrStatus::Retargeted(self.base.branch.clone()),
            Some(_) => {
                PrStatus::Merged(self.merge_commit_sha.clone().unwrap_or(self.head.sha.clone()))
            }
            None if self.state != "open" => PrStatus::Closed,
            None if self.head.sha != *head => PrStatus::Moved(self.head.sha.clone()),
            None if self.mergeable == Some(false) => PrStatus::Conflicted,
            None => PrStatus::Open,
        }
    }

    pub fn was_turned_down(&self) -> bool {
        self.state != "open" && self.merged_at.is_none()
    }

    pub fn head(&self) -> &CommitId {
        &self.head.sha
    }
}

impl GitHub<'_> {
    pub fn repository(&self) -> Result<Repository> {
        let (answer, slug) = (self.get("")?, &self.github_repo.slug);
        if answer.is_missing() {
            let error = Error::new(
                Code::NotGithub,
                format!(
                    "{} has no repository {slug} that your account can see",
                    self.github_repo.host
                ),
            );
            return Err(error.hint("see `gh auth status` and `git remote -v`"));
        }
        answer.json()
    }

    pub fn pull(&self, number: Number) -> Result<PullRequest> {
        self.get(&format!("pulls/{number}"))?.json()
    }

    /// The branch's open pull request, else one that has merged this very commit.
    pub fn pull_of(&self, branch: &Branch, head: &CommitId) -> Result<Option<PullRequest>> {
        let owner = self.github_repo.slug.split('/').next().unwrap_or_default();
        let path = format!("pulls?state=all&head={}", encoded(&format!("{owner}:{branch}")));
        let mut pulls: Vec<PullRequest> = self.list(&path, None)?.unwrap_or_default();
        pulls.retain(|pull| {
            pull.state == "open" || (pull.merged_at.is_some() && pull.head.sha == *head)
        });
        Ok(pulls.into_iter().min_by_key(|pull| pull.state != "open"))
    }

    pub fn open_pull(
        &self,
        branch: &Branch,
        into: &Branch,
        title: &str,
        account: &str,
    ) -> Result<PullRequest> {
        let pull = json!({ "title": title, "head": branch, "base": into, "body": with_account("", account) });
        self.send(Method::Post, "pulls", Some(pull))?.json()
    }

    /// Rewrites fleet's own part of the description, and leaves what people wrote around it.
    pub fn update_account(&self, pull: &PullRequest, account: &str) -> Result<()> {
        let old = pull.body.as_deref().unwrap_or_default();
        match with_account(old, account) {
            body if body == old => Ok(()),
            body => self
                .send(
                    Method::Patch,
                    &format!("pulls/{}", pull.number),
                    Some(json!({ "body": body })),
                )?
                .succeeded(),
        }
    }

    /// What people have put in its way. An administrator's token could get past that, so fleet looks itself.
    pub fn objection_to(&self, number: Number) -> Result<Option<String>> {
        let pull = self.pull_once_known(number)?;
        let reviews: Vec<Review> =
            self.list(&format!("pulls/{number}/reviews"), None)?.unwrap_or_default();
        let verdicts = reviews
            .into_iter()
            .filter(|review| !matches!(review.state.as_str(), "COMMENTED" | "PENDING"));
        let latest: BTreeMap<_, _> =
            verdicts.filter_map(|review| Some((review.user?.login, review.state))).collect();
        Ok(
            match (
                latest.iter().find(|(_, state)| *state == "CHANGES_REQUESTED"),
                pull.mergeable_state.as_deref(),
            ) {
                (Some((login, _)), _) => {
                    Some(format!("{login} has asked for changes, which is yours to answer"))
                }
                _ if pull.draft => Some("it is a draft".into()),
                (_, Some("blocked")) => Some(
                    "the branch's rules hold it back, as for a review that is still required"
                        .into(),
                ),
                (_, Some("behind")) => {
                    Some("the branch's rules want it brought up to date with its base".into())
                }
                _ => None,
            },
        )
    }

    /// GitHub works out whether it can be merged only after it is asked, and anew when the base moves.
    fn pull_once_known(&self, number: Number) -> Result<PullRequest> {
        for pause in [1, 2, 4, 0] {
            match self.pull(number)? {
                pull if pull.mergeable.is_some() || pull.state != "open" => return Ok(pull),
                _ => std::thread::sleep(std::time::Duration::from_secs(pause)),
            }
        }
        Err(Error::new(
            Code::Unreachable,
            format!("GitHub has yet to work out whether #{number} can be merged"),
        )
        .hint("try again in a minute"))
    }

    /// GitHub merges only if the head is still `head`. Returns the new commit, or why not.
    pub fn merge_pull(
        &self,
        number: Number,
        head: &CommitId,
        squash: bool,
    ) -> Result<std::result::Result<CommitId, String>> {
        #[derive(Deserialize)]
        struct Merged {
            sha: CommitId,
        }
        let method = match self.repository()? {
            _ if squash => "squash",
            Repository {
                allow_merge_commit: Some(false), allow_squash_merge: Some(false), ..
            } => "rebase",
            Repository { allow_merge_commit: Some(false), .. } => "squash",
            _ => "merge",
        };
        let answer = self.send(
            Method::Put,
            &format!("pulls/{number}/merge"),
            Some(json!({ "sha": head, "merge_method": method })),
        )?;
        Ok(match answer.status {
            405 | 409 => Err(format!("GitHub says: {}", answer.message())),
            _ => Ok(answer.json::<Merged>()?.sha),
        })
    }
}

fn with_account(body: &str, account: &str) -> String {
    let around = body
        .split_once(BEGIN)
        .and_then(|(before, rest)| Some((before.to_owned(), rest.rsplit_once(END)?.1)));
    let (before, after) = around.unwrap_or((format!("{body}\n\n").trim_start().into(), ""));
    format!("{before}{BEGIN}\n{account}{END}{after}")
}
