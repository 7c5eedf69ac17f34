//! Reads how tickets depend on each other, through sub-issues and blockers.
//!
//! A parent issue is never worked itself, and stands for its open sub-issues. To be blocked by a
//! parent is to be blocked by each of its sub-issues, and a parent's blockers block each of them.

use std::collections::{BTreeMap, BTreeSet};

use fleet_model::{IssueNumber, ticket_text};

use crate::error::{Code, Error, Result};
use crate::github::{GitHub, Issue};

/// Follows the relations between one repository's issues.
pub(super) struct Relations<'a> {
    github: &'a GitHub<'a>,
    /// The issues that have been fetched so far.
    known: BTreeMap<IssueNumber, Issue>,
}

impl<'a> Relations<'a> {
    pub fn new(github: &'a GitHub<'a>) -> Self {
        Self { github, known: BTreeMap::new() }
    }

    /// Fetches an issue that the user named. The number of a pull request is an error.
    pub fn ticket(&mut self, number: IssueNumber) -> Result<Issue> {
        let issue = self.issue(number)?;
        if issue.is_pull_request() {
            let problem = format!("#{number} is a pull request, not a ticket");
            let error = Error::new(Code::UnknownTicket, problem);
            return Err(error.hint("`gh issue list` shows the open ones"));
        }
        Ok(issue)
    }

    /// Replaces each parent among `roots` with its open sub-issues, at any depth. Returns each
    /// resulting ticket with the open tickets that block it or one of its parents.
    ///
    /// An issue for which `is_unavailable` holds is returned as it is, with no blockers.
    pub fn leaves(
        &mut self,
        roots: Vec<Issue>,
        is_unavailable: impl Fn(&Issue) -> bool,
    ) -> Result<Vec<(Issue, Vec<IssueNumber>)>> {
        self.known.extend(roots.iter().map(|issue| (issue.number, issue.clone())));
        let mut leaves = BTreeMap::<_, (Issue, BTreeSet<_>)>::new();
        let mut unvisited: Vec<_> = roots.into_iter().map(|root| (root, Vec::new())).collect();
        while let Some((issue, mut blockers)) = unvisited.pop() {
            if is_unavailable(&issue) {
                leaves.insert(issue.number, (issue, BTreeSet::new()));
                continue;
            }
            blockers.extend(self.open_blockers(&issue)?);
            match self.open_sub_issues(&issue)? {
                Some(sub_issues) => unvisited
                    .extend(sub_issues.into_iter().map(|sub_issue| (sub_issue, blockers.clone()))),
                None => {
                    let (_, all_blockers) =
                        leaves.entry(issue.number).or_insert((issue, BTreeSet::new()));
                    all_blockers.extend(blockers);
                }
            }
        }
        Ok(leaves
            .into_values()
            .map(|(issue, blockers)| (issue, blockers.into_iter().collect()))
            .collect())
    }

    /// Returns whether `waiter` could wait for `blocker`. The blocker has to be an open ticket with
    /// no sub-issues, and must not itself wait for `waiter`, directly or through other tickets.
    pub fn can_block(&mut self, blocker: IssueNumber, waiter: IssueNumber) -> Result<bool> {
        let found =
            self.github.find_issue(blocker)?.filter(|it| it.is_open() && !it.is_pull_request());
        let Some(issue) = found else { return Ok(false) };
        if self.open_sub_issues(&issue)?.is_some() {
            return Ok(false);
        }
        let (mut seen, mut unvisited) = (BTreeSet::new(), vec![blocker]);
        while let Some(number) = unvisited.pop() {
            if seen.insert(number) {
                let issue = self.issue(number)?;
                unvisited.extend(self.open_blockers(&issue)?);
            }
        }
        Ok(!seen.contains(&waiter))
    }

    fn issue(&mut self, number: IssueNumber) -> Result<Issue> {
        if !self.known.contains_key(&number) {
            self.known.insert(number, self.github.issue(number)?);
        }
        Ok(self.known[&number].clone())
    }

    /// Returns a parent's open sub-issues, or `None` if the issue is closed or is not a parent.
    fn open_sub_issues(&self, issue: &Issue) -> Result<Option<Vec<Issue>>> {
        if !issue.is_open() {
            return Ok(None);
        }
        let sub_issues = self.github.sub_issues(issue)?;
        if sub_issues.is_empty() {
            return Ok(None);
        }
        self.keep_open(issue, "has the sub-issue", sub_issues).map(Some)
    }

    /// Returns the open tickets that block an issue directly, with each parent replaced by its
    /// sub-issues. The issue's text is searched for blockers only if GitHub records none.
    fn open_blockers(&mut self, issue: &Issue) -> Result<Vec<IssueNumber>> {
        if !issue.is_open() {
            return Ok(Vec::new());
        }
        let mut blockers = self.github.blockers(issue)?;
        if blockers.is_empty() {
            for reference in ticket_text::blockers(issue.body()) {
                if let Some(repo) = reference.repo.filter(|repo| !self.is_this_repo(repo)) {
                    return Err(other_repo_error(issue, "is blocked by", repo, reference.number));
                }
                let add_context = |error: Error| Error {
                    message: format!("#{} names a blocker: {}", issue.number, error.message),
                    ..error
                };
                blockers.push(self.issue(reference.number).map_err(add_context)?);
            }
        }
        let mut numbers = Vec::new();
        let mut unvisited = self.keep_open(issue, "is blocked by", blockers)?;
        while let Some(blocker) = unvisited.pop() {
            match self.open_sub_issues(&blocker)? {
                Some(sub_issues) => unvisited.extend(sub_issues),
                None => numbers.push(blocker.number),
            }
        }
        Ok(numbers)
    }

    /// Returns the open issues among `related`. An open issue in another repository is an error,
    /// which reads "`issue` `relation` the other issue".
    fn keep_open(
        &self,
        issue: &Issue,
        relation: &str,
        mut related: Vec<Issue>,
    ) -> Result<Vec<Issue>> {
        related.retain(Issue::is_open);
        match related.iter().find(|other| !self.is_this_repo(other.repo())) {
            Some(other) => Err(other_repo_error(issue, relation, other.repo(), other.number)),
            None => Ok(related),
        }
    }

    fn is_this_repo(&self, repo: &str) -> bool {
        repo.eq_ignore_ascii_case(&self.github.github_repo.slug)
    }
}

fn other_repo_error(issue: &Issue, relation: &str, repo: &str, number: IssueNumber) -> Error {
    Error::new(
        Code::BadPlan,
        format!("#{} {relation} {repo}#{number}, which is in another repository", issue.number),
    )
    .hint("take that edge out once it is met, or name the other tickets")
}
