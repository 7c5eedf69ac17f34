//! Sub-issues and blockers. A parent stands for its sub-issues, at either end of an edge.

use std::collections::{BTreeMap, BTreeSet};

use fleet_model::{Number, ticket_text};

use crate::error::{Code, Error, Result};
use crate::github::{GitHub, Issue};

pub(super) struct Relations<'a> {
    github: &'a GitHub<'a>,
    known: BTreeMap<Number, Issue>,
}

impl<'a> Relations<'a> {
    pub fn new(github: &'a GitHub<'a>) -> Self {
        Self { github, known: BTreeMap::new() }
    }

    pub fn ticket(&mut self, number: Number) -> Result<Issue> {
        match self.issue(number)? {
            issue if issue.is_pull_request() => Err(Error::new(
                Code::UnknownTicket,
                format!("#{number} is a pull request, not a ticket"),
            )
            .hint("`gh issue list` shows the open ones")),
            issue => Ok(issue),
        }
    }

    /// The tickets that `roots` stand for, each with the open ones that block it or a parent of it.
    /// One that is hands off stands only for itself.
    pub fn leaves(
        &mut self,
        roots: Vec<Issue>,
        is_hands_off: impl Fn(&Issue) -> bool,
    ) -> Result<Vec<(Issue, Vec<Number>)>> {
        self.known.extend(roots.iter().map(|issue| (issue.number, issue.clone())));
        let mut leaves = BTreeMap::<_, (Issue, BTreeSet<_>)>::new();
        let mut unvisited: Vec<_> = roots.into_iter().map(|root| (root, Vec::new())).collect();
        while let Some((issue, mut blockers)) = unvisited.pop() {
            if is_hands_off(&issue) {
                leaves.insert(issue.number, (issue, BTreeSet::new()));
                continue;
            }
            blockers.extend(self.open_blockers(&issue)?);
            match self.open_parts(&issue)? {
                Some(parts) => {
                    unvisited.extend(parts.into_iter().map(|part| (part, blockers.clone())))
                }
                None => leaves
                    .entry(issue.number)
                    .or_insert((issue, BTreeSet::new()))
                    .1
                    .extend(blockers),
            }
        }
        Ok(leaves
            .into_values()
            .map(|(issue, blockers)| (issue, blockers.into_iter().collect()))
            .collect())
    }

    /// Whether `waiter` could wait for `blocker`: an open ticket with no parts, that does not wait for it in turn.
    pub fn can_block(&mut self, blocker: Number, waiter: Number) -> Result<bool> {
        let found =
            self.github.find_issue(blocker)?.filter(|it| it.is_open() && !it.is_pull_request());
        let Some(issue) = found else { return Ok(false) };
        if self.open_parts(&issue)?.is_some() {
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

    fn issue(&mut self, number: Number) -> Result<Issue> {
        if !self.known.contains_key(&number) {
            self.known.insert(number, self.github.issue(number)?);
        }
        Ok(self.known[&number].clone())
    }

    /// `None` if it is no parent.
    fn open_parts(&self, issue: &Issue) -> Result<Option<Vec<Issue>>> {
        let parts = if issue.is_open() { self.github.sub_issues(issue)? } else { Vec::new() };
        (!parts.is_empty())
            .then(|| self.open_and_here(issue, "has the sub-issue", parts))
            .transpose()
    }

    fn open_blockers(&mut self, issue: &Issue) -> Result<Vec<Number>> {
        if !issue.is_open() {
            return Ok(Vec::new());
        }
        let mut blockers = self.github.blockers(issue)?;
        if blockers.is_empty() {
            for reference in ticket_text::blockers(issue.body()) {
                if let Some(repo) = reference.repo.filter(|repo| !self.is_here(repo)) {
                    return Err(elsewhere(issue, "is blocked by", repo, reference.number));
                }
                let blame = |error: Error| Error {
                    message: format!("#{} names a blocker: {}", issue.number, error.message),
                    ..error
                };
                blockers.push(self.issue(reference.number).map_err(blame)?);
            }
        }
        let (mut numbers, mut unvisited) =
            (Vec::new(), self.open_and_here(issue, "is blocked by", blockers)?);
        while let Some(blocker) = unvisited.pop() {
            match self.open_parts(&blocker)? {
                Some(parts) => unvisited.extend(parts),
                None => numbers.push(blocker.number),
            }
        }
        Ok(numbers)
    }

    fn open_and_here(
        &self,
        of: &Issue,
        relation: &str,
        mut related: Vec<Issue>,
    ) -> Result<Vec<Issue>> {
        related.retain(Issue::is_open);
        match related.iter().find(|other| !self.is_here(other.repo())) {
            Some(other) => Err(elsewhere(of, relation, other.repo(), other.number)),
            None => Ok(related),
        }
    }

    fn is_here(&self, repo: &str) -> bool {
        repo.eq_ignore_ascii_case(&self.github.github_repo.slug)
    }
}

fn elsewhere(issue: &Issue, relation: &str, repo: &str, number: Number) -> Error {
    Error::new(
        Code::BadPlan,
        format!("#{} {relation} {repo}#{number}, which is in another repository", issue.number),
    )
    .hint("take that edge out once it is met, or name the other tickets")
}
