//! Reads tickets, and makes each write so that it can be made again.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::client::{Answer, Method, encoded};
use super::{GitHub, User};
use crate::error::{Code, Error, Result};
use fleet_model::{NEEDS_INFO, Number, Ticket, TicketWrite};

const MARK: &str = "<!-- fleet ";

#[derive(Debug, Clone, Deserialize)]
pub struct Issue {
    id: u64,
    pub number: Number,
    pub title: String,
    body: Option<String>,
    state: String,
    user: Option<User>,
    labels: Vec<Label>,
    assignees: Option<Vec<User>>,
    comments: u32,
    repository_url: String,
    pull_request: Option<IgnoredAny>,
    sub_issues_summary: Option<Value>,
    issue_dependencies_summary: Option<Value>,
}

#[derive(Debug, Clone, Deserialize)]
struct Label {
    name: String,
}

#[derive(Debug, Deserialize)]
pub struct Comment {
    user: Option<User>,
    body: Option<String>,
    author_association: Option<String>,
    pub created_at: String,
}

impl Issue {
    pub fn body(&self) -> &str {
        self.body.as_deref().unwrap_or_default()
    }

    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    pub fn is_pull_request(&self) -> bool {
        self.pull_request.is_some()
    }

    pub fn author(&self) -> &str {
        login_of(self.user.as_ref())
    }

    pub fn has_label(&self, label: &str) -> bool {
        self.labels.iter().any(|it| it.name.to_lowercase() == label.to_lowercase())
    }

    /// The `ready` label overrules `needs-info`, which people forget to take off.
    pub fn awaits_info(&self, ready: &str) -> bool {
        self.has_label(NEEDS_INFO) && !self.has_label(ready)
    }

    fn assignee_other_than(&self, login: &str) -> Option<&str> {
        self.assignees().find(|assignee| *assignee != login)
    }

    fn assignees(&self) -> impl Iterator<Item = &str> {
        self.assignees.iter().flatten().map(|user| user.login.as_str())
    }

    /// `owner/name`.
    pub fn repo(&self) -> &str {
        self.repository_url.split_once("/repos/").map_or("", |(_, slug)| slug)
    }

    /// Why `login` may not take it.
    pub fn why_not_free(&self, login: &str) -> Option<String> {
        match self.assignee_other_than(login) {
            _ if !self.is_open() => Some("it is closed".into()),
            other => other.map(|other| format!("it is assigned to {other}")),
        }
    }
}

impl Comment {
    pub fn author(&self) -> &str {
        login_of(self.user.as_ref())
    }

    pub fn text(&self) -> &str {
        let body = self.body.as_deref().unwrap_or_default();
        body.rsplit_once(MARK)
            .filter(|(_, mark)| !mark.contains('\n'))
            .map_or(body, |(text, _)| text)
    }

    /// Deleted accounts all look alike, so none of them is the ticket's author.
    pub fn is_trusted_on(&self, issue: &Issue) -> bool {
        let is_by_author =
            self.user.is_some() && self.author() != "ghost" && self.author() == issue.author();
        is_by_author
            || matches!(
                self.author_association.as_deref(),
                Some("OWNER" | "MEMBER" | "COLLABORATOR")
            )
    }
}

fn login_of(user: Option<&User>) -> &str {
    user.map_or("ghost", |user| &user.login)
}

impl GitHub<'_> {
    pub fn find_issue(&self, number: Number) -> Result<Option<Issue>> {
        let answer = self.get(&format!("issues/{number}"))?;
        // One that was transferred is answered from its new repository.
        let issue = (!answer.is_missing()).then(|| answer.json::<Issue>()).transpose()?;
        Ok(issue.filter(|issue| issue.repo().eq_ignore_ascii_case(&self.github_repo.slug)))
    }

    pub fn issue(&self, number: Number) -> Result<Issue> {
        self.find_issue(number)?.ok_or_else(|| {
            Error::new(
                Code::UnknownTicket,
                format!("{} has no ticket #{number}", self.github_repo.slug),
            )
            .hint("`gh issue list` shows the open ones")
        })
    }

    pub fn labelled(&self, label: &str) -> Result<Vec<Issue>> {
        let path = format!("issues?state=open&direction=asc&labels={}", encoded(label));
        let mut issues: Vec<Issue> = self.list(&path, None)?.ok_or_else(|| {
            Error::new(Code::Github, format!("{} has no issues", self.github_repo.slug))
        })?;
        issues.retain(|issue| !issue.is_pull_request());
        Ok(issues)
    }

    pub fn sub_issues(&self, issue: &Issue) -> Result<Vec<Issue>> {
        self.related(issue, "sub_issues", issue.sub_issues_summary.as_ref().map(|it| &it["total"]))
    }

    pub fn blockers(&self, issue: &Issue) -> Result<Vec<Issue>> {
        let count = issue.issue_dependencies_summary.as_ref().map(|it| &it["total_blocked_by"]);
        self.related(issue, "dependencies/blocked_by", count)
    }

    /// An older server has neither the count nor the list.
    fn related(&self, issue: &Issue, list: &str, count: Option<&Value>) -> Result<Vec<Issue>> {
        if count.is_some_and(|count| count == 0) || issue.is_pull_request() {
            return Ok(Vec::new());
        }
        Ok(self.list(&format!("issues/{}/{list}", issue.number), None)?.unwrap_or_default())
    }

    pub fn comments(&self, issue: &Issue) -> Result<Vec<Comment>> {
        if issue.comments == 0 { Ok(Vec::new()) } else { self.comments_on(issue.number) }
    }

    fn comments_on(&self, number: Number) -> Result<Vec<Comment>> {
        Ok(self.list(&format!("issues/{number}/comments"), None)?.unwrap_or_default())
    }

    /// Looks first, and writes only what is not so already. Returns why a claim was not made.
    pub fn write(&self, ticket: &Ticket, write: &TicketWrite) -> Result<Option<String>> {
        let Some(issue) = self.find_issue(ticket.number)? else {
            return Ok(
                (*write == TicketWrite::Assign).then(|| "it has been deleted or moved".into())
            );
        };
        let is_ours = issue.assignees().any(|login| login == ticket.login);
        let send = |method, part: &str, body| {
            self.send(method, &format!("issues/{}{part}", issue.number), body)?.succeeded()
        };
        match write {
            TicketWrite::Assign if issue.awaits_info(&ticket.label) => {
                return Ok(Some(format!("it is labelled {NEEDS_INFO}")));
            }
            TicketWrite::Assign => return self.claim(issue, &ticket.login),
            TicketWrite::Unassign if is_ours => {
                self.assign(Method::Delete, &issue, &ticket.login)?.succeeded()?
            }
            TicketWrite::Comment { text, mark } => {
                let mark = format!("{MARK}{mark} -->");
                if !self
                    .comments_on(issue.number)?
                    .iter()
                    .any(|it| it.body.as_ref().is_some_and(|body| body.contains(&mark)))
                {
                    send(
                        Method::Post,
                        "/comments",
                        Some(json!({ "body": format!("{text}\n{mark}") })),
                    )?;
                }
            }
            TicketWrite::AddLabel(label) if !issue.has_label(label) => {
                send(Method::Post, "/labels", Some(json!({ "labels": [label] })))?
            }
            TicketWrite::RemoveLabel(label) if issue.has_label(label) => {
                send(Method::Delete, &format!("/labels/{}", encoded(label)), None)?
            }
            TicketWrite::Close if issue.is_open() => send(
                Method::Patch,
                "",
                Some(json!({ "state": "closed", "state_reason": "completed" })),
            )?,
            TicketWrite::AddBlocker(blocker) => self.add_blocker(&issue, *blocker)?,
            TicketWrite::Unassign
            | TicketWrite::AddLabel(_)
            | TicketWrite::RemoveLabel(_)
            | TicketWrite::Close => {}
        }
        Ok(None)
    }

    /// Assigning is not atomic, so whoever finds another beside them afterwards steps back.
    fn claim(&self, mut issue: Issue, login: &str) -> Result<Option<String>> {
        let is_ours = |issue: &Issue| issue.assignees().any(|it| it == login);
        if issue.why_not_free(login).is_none() && !is_ours(&issue) {
            issue = self.assign(Method::Post, &issue, login)?.json()?;
            if issue.why_not_free(login).is_some() {
                self.assign(Method::Delete, &issue, login)?.succeeded()?;
            }
        }
        // GitHub passes over an assignment by someone with no push access, and says nothing.
        let ignored = (!is_ours(&issue))
            .then(|| format!("GitHub would not assign it to {login}, who may lack push access"));
        Ok(issue.why_not_free(login).or(ignored))
    }

    fn assign(&self, method: Method, issue: &Issue, login: &str) -> Result<Answer> {
        self.send(
            method,
            &format!("issues/{}/assignees", issue.number),
            Some(json!({ "assignees": [login] })),
        )
    }

    fn add_blocker(&self, issue: &Issue, blocker: Number) -> Result<()> {
        let (path, line) = (format!("issues/{}", issue.number), format!("Blocked by #{blocker}"));
        let Some(blocker) = self.find_issue(blocker)? else { return Ok(()) };
        if self.blockers(issue)?.iter().any(|it| it.id == blocker.id)
            || issue.body().lines().any(|it| it.trim() == line)
        {
            return Ok(());
        }
        let mut answer = self.send(
            Method::Post,
            &format!("{path}/dependencies/blocked_by"),
            Some(json!({ "issue_id": blocker.id })),
        )?;
        if answer.is_missing() {
            answer = self.send(
                Method::Patch,
                &path,
                Some(json!({ "body": format!("{}\n\n{line}", issue.body()) })),
            )?;
        }
        answer.succeeded()
    }
}
